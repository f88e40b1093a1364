/* Finding a URL's login, and telling a token in its path from a name. */
#include "common/url_secrets.h"

#include <errno.h>

#include "common/text.h"

enum {
	TOKEN_SIZE_MIN = 16,
	COMMIT_ID_SIZE = 40,
};

enum character_kind {
	OTHER,
	DIGIT,
	LOWER,
	UPPER,
};

size_t url_host_offset(const char *url, size_t size)
{
	size_t host = 0;

	for (size_t i = 0; i < size; i++) {
		if (url[i] == '@')
			host = i + 1;
		if (url[i] != '/')
			continue;

		/* A colon that starts no port means that this slash is part of a password. */
		const char *colon = memchr(url + host, ':', i - host);
		if (!colon || url[host] == '[' ||
		    colon + 1 + strspn(colon + 1, "0123456789") == url + i)
			break;
	}
	return host;
}

static enum character_kind kind_of(char byte)
{
	if (byte >= '0' && byte <= '9')
		return DIGIT;
	if (byte >= 'a' && byte <= 'z')
		return LOWER;
	return byte >= 'A' && byte <= 'Z' ? UPPER : OTHER;
}

static bool starts_word(const char *text, size_t size)
{
	return size >= 3 && kind_of(text[0]) == UPPER && kind_of(text[1]) == LOWER &&
	       kind_of(text[2]) == LOWER;
}

/* Random text changes its kind of character at about every other step. CamelCase does not count. */
bool looks_like_token(const char *text, size_t size)
{
	size_t changes = 0;

	if (size < TOKEN_SIZE_MIN)
		return false;
	for (size_t i = 1; i < size; i++) {
		enum character_kind before = kind_of(text[i - 1]), now = kind_of(text[i]);

		changes += before != now && before != OTHER && now != OTHER &&
			   !(before == UPPER && now == LOWER) && !starts_word(text + i, size - i);
	}
	return changes >= size / 5 + 1;
}

static bool follows_token_mark(const char *url, const char *part)
{
	static const char *const marks[] = { "/auth/", "/priv/", "/t/", "/token/",
					     "dl.cloudsmith.io/" };

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		if ((size_t)(part - url) >= strlen(marks[i]) &&
		    text_after(part - strlen(marks[i]), marks[i]))
			return true;
	return false;
}

static bool is_token(const char *url, const char *part, size_t size)
{
	if (size < TOKEN_SIZE_MIN || memchr(part, '$', size))
		return false;
	if (follows_token_mark(url, part))
		return true;
	/* A file's name and a commit's id are public. */
	if (memchr(part, '.', size) ||
	    (size == COMMIT_ID_SIZE && strspn(part, "0123456789abcdef") >= size))
		return false;
	return looks_like_token(part, size);
}

int url_append_without_path_token(struct buffer *out, const char *url, size_t size)
{
	/* Azure names its projects and feeds by UUIDs. */
	if (memmem(url, size, "/_packaging/", strlen("/_packaging/")))
		return buffer_append(out, url, size);

	for (const char *part = url, *end = url + size; part < end;) {
		const char *slash = memchr(part, '/', (size_t)(end - part));
		size_t part_size = (size_t)((slash ? slash : end) - part);

		if (part > url && is_token(url, part, part_size))
			buffer_append_string(out, URL_TOKEN_WITHHELD);
		else
			buffer_append(out, part, part_size);
		if (!slash)
			break;
		buffer_append_string(out, "/");
		part = slash + 1;
	}
	return out->failed ? -ENOMEM : 0;
}
