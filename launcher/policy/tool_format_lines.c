/* The two formats that are lines of keys and values: without sections, and with them. */
#include "common/text.h"
#include "launcher/policy/tool_format.h"

#define BLANKS " \t"

static char *trim(char *text)
{
	size_t size = strlen(text);

	while (size > 0 && strchr(BLANKS, text[size - 1]))
		text[--size] = '\0';
	return text + strspn(text, BLANKS);
}

/* What is between quotes, or else before a comment. */
static char *unquote(char *text)
{
	text = trim(text);

	char *end = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;
	if (end) {
		*end = '\0';
		return text + 1;
	}
	for (char *at = text; *at; at++)
		if (strchr(";#", *at) && (at == text || strchr(BLANKS, at[-1])))
			*at = '\0';
	return trim(text);
}

/* KEY=VALUE, as in .npmrc and Go's env file. npm gives no meaning to what follows a [section]. */
int lines_read(const char *text, json_t *out, struct sbx_error *err)
{
	_cleanup_free_ char *copy = strdup(text);

	if (!copy)
		return error_oom(err);
	for (char *rest = copy, *line; (line = strsep(&rest, "\r\n"));) {
		char *value = trim(line), *key = strsep(&value, "=");

		if (*key == '[' && !value)
			break;
		if (value && !strchr(";#", *key) &&
		    json_object_set_new_nocheck(out, unquote(key), json_text(unquote(value))) < 0)
			return error_oom(err);
	}
	return 0;
}

void lines_write(json_t *settings, struct buffer *out)
{
	const char *key;
	json_t *value;

	json_object_foreach(settings, key, value)
		buffer_printf(out, "%s=%s\n", key, json_string_value(value));
}

struct ini_position {
	json_t *section;
	json_t *value; /* the last one, which a line that is indented further continues */
	size_t indent;
};

static int ini_read_line(char *line, struct ini_position *at, json_t *out)
{
	size_t indent = strspn(line, BLANKS);

	line = trim(line);
	if (!*line || strchr(";#", *line))
		return 0;
	if (at->value && indent > at->indent) {
		_cleanup_free_ char *both =
			text_format("%s %s", json_string_value(at->value), line);

		return both ? json_string_set_nocheck(at->value, both) : -1;
	}

	at->indent = indent;
	at->value = NULL;
	if (*line == '[') {
		line[strcspn(line, "]")] = '\0';
		at->section = json_object();
		return json_object_set_new_nocheck(out, line + 1, at->section);
	}

	char *key = trim(strsep(&line, "=:"));
	if (!line || !at->section)
		return 0;
	for (char *letter = key; *letter; letter++)
		*letter = ascii_lower(*letter);
	at->value = json_text(trim(line));
	return json_object_set_new_nocheck(at->section, key, at->value);
}

/* As Python's configparser has it, for pip. */
int ini_read(const char *text, json_t *out, struct sbx_error *err)
{
	struct ini_position at = { 0 };
	_cleanup_free_ char *copy = strdup(text);

	if (!copy)
		return error_oom(err);
	for (char *rest = copy, *line; (line = strsep(&rest, "\r\n"));)
		if (ini_read_line(line, &at, out) < 0)
			return error_oom(err);
	return 0;
}

void ini_write(json_t *settings, struct buffer *out)
{
	const char *name;
	json_t *section;

	json_object_foreach(settings, name, section) {
		buffer_printf(out, "[%s]\n", name);
		lines_write(section, out);
	}
}
