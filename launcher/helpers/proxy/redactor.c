/* Finding and covering secrets in a stream, through a window of its last bytes. */
#include "launcher/helpers/proxy/redactor.h"

#include <string.h>

enum {
	SHORTEST_SECRET = 6,
	/* At a pause, fewer bytes than this match a secret's start too often by chance. */
	SHORTEST_START = 4,
};

void redactor_add_secret(struct redactor *redactor, const char *secret)
{
	size_t size = strlen(secret);

	if (size < SHORTEST_SECRET)
		return;
	strv_add_unique(&redactor->secrets, secret);
	if (size > redactor->longest)
		redactor->longest = size;
}

void redactor_clear(struct redactor *redactor)
{
	strv_clear(&redactor->secrets);
	buffer_clear(&redactor->window);
	*redactor = (struct redactor){ 0 };
}

void redactor_put(struct redactor *redactor, const char *data, size_t size)
{
	buffer_append(&redactor->window, data, size);
}

static bool ends_with_start(const struct redactor *redactor, size_t size)
{
	const char *tail = redactor->window.data + redactor->window.size - size;

	STRV_FOREACH(secret, &redactor->secrets)
		if (strlen(secret) > size && memcmp(secret, tail, size) == 0)
			return true;
	return false;
}

size_t redactor_ready(const struct redactor *redactor, enum redactor_moment moment)
{
	const struct buffer *window = &redactor->window;
	size_t waiting = window->size - redactor->given, kept = 0;

	/* No secret holds a line break, so a stream of lines is never held up. */
	while (moment != REDACTOR_ENDED && kept + 1 < redactor->longest && kept < window->size &&
	       window->data[window->size - kept - 1] != '\n')
		kept++;
	while (moment == REDACTOR_PAUSED && kept > 0 &&
	       (kept < SHORTEST_START || !ends_with_start(redactor, kept)))
		kept--;
	return kept < waiting ? waiting - kept : 0;
}

/* @copy holds the bytes @from to @to of @window. */
static void cover(const struct buffer *window, const char *secret, size_t from, size_t to,
		  char *copy)
{
	size_t size = strlen(secret);
	const char *found;

	for (size_t at = 0; (found = memmem(window->data + at, window->size - at, secret, size));
	     at++) {
		at = (size_t)(found - window->data);
		size_t start = at > from ? at : from, end = at + size < to ? at + size : to;

		if (start < end)
			memset(copy + (start - from), '*', end - start);
	}
}

void redactor_take(struct redactor *redactor, size_t size, struct buffer *out)
{
	struct buffer *window = &redactor->window;
	size_t from = redactor->given, to = from + size;

	out->failed |= window->failed || redactor->secrets.failed;
	if (size == 0 || buffer_append(out, window->data + from, size) < 0)
		return;
	STRV_FOREACH(secret, &redactor->secrets)
		cover(window, secret, from, to, out->data + out->size - size);

	redactor->given = to < redactor->longest ? to : redactor->longest;
	buffer_consume(window, to - redactor->given);
}

void redactor_rewrite(struct redactor *redactor, struct buffer *text, size_t start)
{
	if (redactor->longest == 0 || text->failed)
		return;
	redactor_put(redactor, text->data + start, text->size - start);
	buffer_truncate(text, start);
	redactor_take(redactor, redactor_ready(redactor, REDACTOR_ENDED), text);
}
