/*
 * We follow TOML's structure only far enough to know the full key of each value, and copy those
 * that a list names as they are written. Comments are left out, since people keep old tokens there.
 */
#include "launcher/host/mise_config.h"

#include "common/strv.h"
#include "common/text.h"

#define SPACES " \t"
#define BARE_KEY "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"

enum {
	MAX_NESTING = 8,
};

/* Full keys. "*" stands for any one name. */
static const char *const kept_keys[][5] = {
	{ "tools", "*" },
	{ "tools", "*", "version" },
	{ "tools", "*", "os" },
	{ "tools", "*", "bin" },
	{ "tools", "*", "bin_path" },
	{ "tools", "*", "exe" },
	{ "alias", "*" },
	{ "alias", "*", "*" },
	{ "alias", "*", "versions", "*" },
	{ "tool_alias", "*" },
	{ "tool_alias", "*", "*" },
	{ "tool_alias", "*", "versions", "*" },
	{ "settings", "disable_backends" },
	{ "settings", "disable_tools" },
	{ "settings", "enable_tools" },
	{ "settings", "experimental" },
	{ "settings", "idiomatic_version_file_enable_tools" },
	{ "settings", "legacy_version_file" },
};

struct toml_reader {
	const char *at;
	struct strv key; /* of the value that is being read */
	unsigned nesting;
};

enum value_fate {
	VALUE_MALFORMED,
	VALUE_DROPPED,
	VALUE_KEPT,
};

/* With @as_table, also true for the start of a kept key. */
static bool is_kept(const struct strv *key, bool as_table)
{
	for (size_t row = 0; row < ARRAY_SIZE(kept_keys); row++) {
		const char *const *names = kept_keys[row];
		size_t i = 0;

		while (i < key->count && names[i] &&
		       (streq(names[i], "*") || streq(names[i], key->items[i])))
			i++;
		if (i == key->count && (names[i] != NULL) == as_table)
			return true;
	}
	return false;
}

static void shorten_key(struct strv *key, size_t count)
{
	for (; key->count > count; key->count--)
		free(TAKE_PTR(key->items[key->count - 1]));
}

static void skip_blank_lines(struct toml_reader *reader)
{
	while (*(reader->at += strspn(reader->at, SPACES "\r\n")) == '#')
		reader->at += strcspn(reader->at, "\n");
}

static bool take(struct toml_reader *reader, char sign)
{
	const char *next = reader->at + strspn(reader->at, SPACES);

	if (*next == sign)
		reader->at = next + 1;
	return *next == sign;
}

static bool is_quote(char byte)
{
	return byte == '"' || byte == '\'';
}

/* The size of the string at @text, with its quotes; 0 if it does not end. */
static size_t string_size(const char *text)
{
	const char quotes[] = { text[0], text[0], text[0], '\0' };
	size_t width = text_after(text, quotes) ? 3 : 1;

	for (size_t i = width; text[i] && (width == 3 || text[i] != '\n'); i++) {
		if (text[0] == '"' && text[i] == '\\' && text[i + 1])
			i++;
		else if (strncmp(text + i, quotes, width) == 0)
			return i + (width == 3 ? strspn(text + i, quotes) : 1);
	}
	return 0;
}

/* Adds the names of a dotted key to the reader's, and its text to @out. */
static bool read_key(struct toml_reader *reader, struct buffer *out)
{
	const char *start = reader->at + strspn(reader->at, SPACES);

	do {
		const char *name = reader->at + strspn(reader->at, SPACES);
		size_t quoted = is_quote(*name);
		size_t size = quoted ? string_size(name) : strspn(name, BARE_KEY);

		if (size == 0 ||
		    strv_add_owned(&reader->key, strndup(name + quoted, size - 2 * quoted)) < 0)
			return false;
		reader->at = name + size;
	} while (take(reader, '.'));

	buffer_append(out, start, (size_t)(reader->at - start));
	return true;
}

/* A name or a value that is a URL with a user may hold a password. */
static bool has_userinfo(const char *text)
{
	const char *url = text ? strstr(text, "://") : NULL;

	return url && strchr(url, '@');
}

static enum value_fate read_value(struct toml_reader *reader, struct buffer *out);

static enum value_fate read_assignment(struct toml_reader *reader, struct buffer *out)
{
	size_t outer = reader->key.count;

	if (!read_key(reader, out) || !take(reader, '='))
		return VALUE_MALFORMED;
	buffer_append_string(out, " = ");

	enum value_fate fate = read_value(reader, out);
	shorten_key(&reader->key, outer);
	return fate;
}

/* An array or an inline table, after its first bracket. */
static enum value_fate read_members(struct toml_reader *reader, bool is_table, struct buffer *out)
{
	const char *separator = "";
	char closer = is_table ? '}' : ']';

	buffer_append_string(out, is_table ? "{" : "[");
	for (skip_blank_lines(reader); !take(reader, closer); skip_blank_lines(reader)) {
		size_t before = out->size;

		buffer_append_string(out, separator);
		enum value_fate fate =
			is_table ? read_assignment(reader, out) : read_value(reader, out);
		if (fate == VALUE_MALFORMED)
			return fate;
		if (fate == VALUE_KEPT)
			separator = ", ";
		else
			buffer_truncate(out, before);
		skip_blank_lines(reader);
		take(reader, ',');
	}
	buffer_append(out, &closer, 1);
	return is_kept(&reader->key, is_table) ? VALUE_KEPT : VALUE_DROPPED;
}

static enum value_fate read_value(struct toml_reader *reader, struct buffer *out)
{
	bool is_table = take(reader, '{');

	if (is_table || take(reader, '[')) {
		enum value_fate fate = ++reader->nesting > MAX_NESTING
					       ? VALUE_MALFORMED
					       : read_members(reader, is_table, out);
		reader->nesting--;
		return fate;
	}

	const char *start = reader->at + strspn(reader->at, SPACES);
	size_t size = is_quote(*start) ? string_size(start) : strspn(start, BARE_KEY ".:+");

	reader->at = start + size;
	buffer_append(out, start, size);
	return size == 0		      ? VALUE_MALFORMED
	       : is_kept(&reader->key, false) ? VALUE_KEPT
					      : VALUE_DROPPED;
}

/* `[table]` or `[[array.of.tables]]`, after its first bracket. */
static enum value_fate read_header(struct toml_reader *reader, struct buffer *out)
{
	bool twice = take(reader, '[');

	shorten_key(&reader->key, 0);
	buffer_append_string(out, twice ? "[[" : "[");
	if (!read_key(reader, out) || !take(reader, ']') || (twice && !take(reader, ']')))
		return VALUE_MALFORMED;
	buffer_append_string(out, twice ? "]]" : "]");

	/* Its values must not fall to the table before it. */
	if (has_userinfo(out->data)) {
		shorten_key(&reader->key, 0);
		strv_add(&reader->key, "dropped");
	}
	return is_kept(&reader->key, true) ? VALUE_KEPT : VALUE_DROPPED;
}

int mise_config_filter(const char *text, struct buffer *out)
{
	struct toml_reader reader = { .at = text + utf8_mark_size(text, strlen(text)) };
	enum value_fate fate = VALUE_KEPT;

	for (skip_blank_lines(&reader); *reader.at && fate != VALUE_MALFORMED;
	     skip_blank_lines(&reader)) {
		_cleanup_buffer_ struct buffer line = { 0 };

		fate = take(&reader, '[') ? read_header(&reader, &line)
					  : read_assignment(&reader, &line);
		out->failed |= line.failed || reader.key.failed;
		if (fate == VALUE_KEPT && !has_userinfo(line.data))
			buffer_printf(out, "%s\n", line.data);
	}
	strv_clear(&reader.key);
	return out->failed ? -ENOMEM : 0;
}
