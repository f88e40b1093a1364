/* Taking a head apart, and writing its fields anew. No byte of a head is passed on unparsed. */
#include <inttypes.h>
#include <strings.h>

#include "common/http_syntax.h"
#include "common/text.h"
#include "launcher/helpers/proxy/http.h"

#define BLANKS " \t"
#define DIGITS "0123456789"

enum {
	LENGTH_DIGIT_LIMIT = 18,
};

size_t http_head_size(const char *data, size_t size)
{
	for (size_t i = 1; i < size; i++)
		if (data[i] == '\n' &&
		    (data[i - 1] == '\n' || (i > 1 && data[i - 1] == '\r' && data[i - 2] == '\n')))
			return i + 1;
	return 0;
}

/* NULL after the last one. */
static char *take_line(char **rest)
{
	char *line = strsep(rest, "\n");

	if (line && text_ends_with(line, "\r"))
		line[strlen(line) - 1] = '\0';
	return line;
}

static char *trim(char *text)
{
	text += strspn(text, BLANKS);
	for (size_t size = strlen(text); size > 0 && strchr(BLANKS, text[size - 1]); size--)
		text[size - 1] = '\0';
	return text;
}

static int note_framing(struct http_head *head, const struct http_field *field)
{
	if (strcasecmp(field->name, "Transfer-Encoding") == 0) {
		if (head->chunked || head->old_version || strcasecmp(field->value, "chunked") != 0)
			return -EBADMSG;
		head->chunked = true;
	} else if (strcasecmp(field->name, "Content-Length") == 0) {
		size_t digits = strspn(field->value, DIGITS);
		uint64_t length = strtoull(field->value, NULL, 10);

		if (digits == 0 || digits > LENGTH_DIGIT_LIMIT || field->value[digits] ||
		    (head->has_length && length != head->length))
			return -EBADMSG;
		head->has_length = true;
		head->length = length;
	}
	return 0;
}

static int parse_fields(char *rest, struct http_head *head)
{
	for (char *line; (line = take_line(&rest)) && *line;) {
		const char *name = strsep(&line, ":");

		if (!line || !http_is_token(name) || !http_is_field_value(line))
			return -EBADMSG;
		if (head->field_count == HTTP_FIELD_LIMIT)
			return -E2BIG;

		struct http_field *field = &head->fields[head->field_count++];
		*field = (struct http_field){ name, trim(line) };
		int r = note_framing(head, field);
		if (r < 0)
			return r;
	}
	return 0;
}

/* Splits the first line into two words and what follows them, which may be NULL. */
static int parse_start(const char *data, size_t size, struct http_head *head, const char *words[3],
		       char **ret_rest)
{
	if (size > HTTP_HEAD_LIMIT)
		return -E2BIG;
	if (size == 0 || memchr(data, '\0', size))
		return -EBADMSG;
	head->text = strndup(data, size);
	if (!head->text)
		return -ENOMEM;

	char *rest = head->text + strspn(head->text, "\r\n");
	char *line = take_line(&rest);
	words[0] = strsep(&line, " ");
	words[1] = strsep(&line, " ");
	words[2] = line;
	*ret_rest = rest;
	return words[0] && words[1] ? 0 : -EBADMSG;
}

static bool parse_version(const char *text, struct http_head *head)
{
	head->old_version = streq(text, "HTTP/1.0");
	return head->old_version || streq(text, "HTTP/1.1");
}

int http_parse_request(const char *data, size_t size, struct http_head *out)
{
	const char *words[3];
	char *rest;

	int r = parse_start(data, size, out, words, &rest);
	if (r < 0)
		return r;
	if (!words[2] || !http_is_token(words[0]) || !http_is_target(words[1]) ||
	    !parse_version(words[2], out))
		return -EBADMSG;
	out->method = words[0];
	out->target = words[1];

	r = parse_fields(rest, out);
	return r >= 0 && out->chunked && out->has_length ? -EBADMSG : r;
}

int http_parse_response(const char *data, size_t size, struct http_head *out)
{
	const char *words[3];
	char *rest;

	int r = parse_start(data, size, out, words, &rest);
	if (r < 0)
		return r;
	out->reason = words[2] ? words[2] : "";
	if (!parse_version(words[0], out) || strspn(words[1], DIGITS) != 3 || words[1][3] ||
	    words[1][0] == '0' || !http_is_field_value(out->reason))
		return -EBADMSG;
	out->status = (int)strtol(words[1], NULL, 10);
	return parse_fields(rest, out);
}

void http_head_clear(struct http_head *head)
{
	free(head->text);
	*head = (struct http_head){ 0 };
}

const char *http_field(const struct http_head *head, const char *name)
{
	for (size_t i = 0; i < head->field_count; i++)
		if (strcasecmp(head->fields[i].name, name) == 0)
			return head->fields[i].value;
	return NULL;
}

static bool list_has(const char *list, const char *word)
{
	while (*(list += strspn(list, "," BLANKS))) {
		size_t size = strcspn(list, "," BLANKS);

		if (strncasecmp(list, word, size) == 0 && word[size] == '\0')
			return true;
		list += size;
	}
	return false;
}

bool http_connection_has(const struct http_head *head, const char *option)
{
	for (size_t i = 0; i < head->field_count; i++) {
		const struct http_field *field = &head->fields[i];

		if ((strcasecmp(field->name, "Connection") == 0 ||
		     strcasecmp(field->name, "Proxy-Connection") == 0) &&
		    list_has(field->value, option))
			return true;
	}
	return false;
}

void http_append_fields(struct buffer *out, const struct http_head *head, const char *except)
{
	for (size_t i = 0; i < head->field_count; i++) {
		const struct http_field *field = &head->fields[i];

		if (!http_field_is_set_by_proxy(field->name) &&
		    !http_connection_has(head, field->name) &&
		    !(except && strcasecmp(field->name, except) == 0))
			buffer_printf(out, "%s: %s\r\n", field->name, field->value);
	}
	if (head->chunked)
		buffer_append_string(out, "Transfer-Encoding: chunked\r\n");
	else if (head->has_length)
		buffer_printf(out, "Content-Length: %" PRIu64 "\r\n", head->length);
}
