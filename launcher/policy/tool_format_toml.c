/*
 * TOML, for which Debian has no C library. All of its syntax is read, but dates, inf and nan become
 * strings, since JSON has none. A key that repeats is not refused: the last one counts.
 *
 * The functions return 0, -EINVAL with the reader at the fault, or -ENOMEM.
 */
#include "common/name.h"
#include "common/text.h"
#include "launcher/policy/tool_format.h"

struct toml_reader {
	const char *at;
	unsigned depth; /* of the table or list that is being filled */
};

static int read_value(struct toml_reader *reader, json_t **ret);

static bool take(struct toml_reader *reader, const char *token)
{
	const char *rest = text_after(reader->at += strspn(reader->at, " \t"), token);

	if (rest)
		reader->at = rest;
	return rest;
}

static void skip_lines_and_comments(struct toml_reader *reader)
{
	while (*(reader->at += strspn(reader->at, " \t\r\n")) == '#')
		reader->at += strcspn(reader->at, "\r\n");
}

/* NUL, and what is no character, become U+FFFD. */
static int append_character(struct buffer *out, unsigned long code)
{
	if (code == 0 || code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
		code = 0xfffd;

	static const unsigned char marks[] = { 0, 0xc0, 0xe0, 0xf0 };
	unsigned more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
	unsigned char bytes[4];

	for (unsigned i = more; i > 0; i--, code >>= 6)
		bytes[i] = 0x80 | (code & 0x3f);
	bytes[0] = (unsigned char)(marks[more] | code);
	return buffer_append(out, bytes, more + 1);
}

/* After a backslash. */
static int read_escape(struct toml_reader *reader, struct buffer *out)
{
	static const char letters[] = "btnfre\"\\", meanings[] = "\b\t\n\f\r\033\"\\";
	const char *letter = *reader->at ? strchr(letters, *reader->at) : NULL;
	size_t blanks = strspn(reader->at, " \t\r\n");
	size_t digits = *reader->at == 'x'   ? 2
			: *reader->at == 'u' ? 4
			: *reader->at == 'U' ? 8
					     : 0;
	char number[9] = { 0 };

	if (letter) {
		reader->at++;
		return buffer_append(out, &meanings[letter - letters], 1);
	}
	if (memchr(reader->at, '\n', blanks)) {
		reader->at += blanks;
		return 0;
	}
	if (digits == 0 || strspn(reader->at + 1, "0123456789abcdefABCDEF") < digits)
		return -EINVAL;

	unsigned long code = strtoul(memcpy(number, reader->at + 1, digits), NULL, 16);
	reader->at += 1 + digits;
	return append_character(out, code);
}

/* At its first quote. */
static int read_string(struct toml_reader *reader, struct buffer *out)
{
	const char quote[] = { *reader->at, '\0' };
	size_t width = strspn(reader->at, quote) >= 3 ? 3 : 1;
	int r = buffer_append(out, "", 0);

	reader->at += width;
	if (width == 3)
		reader->at += text_after(reader->at, "\r\n") ? 2 : *reader->at == '\n';
	/* Quotes just before the three that end a string belong to it. */
	while (r >= 0 && (width == 1 ? *reader->at != *quote : strspn(reader->at, quote) != 3)) {
		if (!*reader->at || (width == 1 && *reader->at == '\n'))
			return -EINVAL;

		reader->at += width == 3 && text_after(reader->at, "\r\n");

		const char *next = reader->at++;
		r = *next == '\\' && *quote == '"' ? read_escape(reader, out)
						   : buffer_append(out, next, 1);
	}
	if (r >= 0)
		reader->at += width;
	return r;
}

static int read_key_part(struct toml_reader *reader, struct buffer *out)
{
	reader->at += strspn(reader->at, " \t");
	buffer_truncate(out, 0);
	if (*reader->at == '"' || *reader->at == '\'')
		return read_string(reader, out);

	size_t size = strspn(reader->at, ALPHANUMERIC "_-");
	reader->at += size;
	return size > 0 ? buffer_append(out, reader->at - size, size) : -EINVAL;
}

/* Moves *@table down to its table @name, or to the last of its list of tables @name. */
static int enter(struct toml_reader *reader, json_t **table, const char *name)
{
	json_t *inner = json_object_get(*table, name);

	if (!inner && json_object_set_new_nocheck(*table, name, inner = json_object()) < 0)
		return -ENOMEM;
	*table = json_is_array(inner) ? json_array_get(inner, json_array_size(inner) - 1) : inner;
	return json_is_object(*table) && ++reader->depth < TOOL_FORMAT_DEPTH_LIMIT ? 0 : -EINVAL;
}

/* Reads a.b.c: enters a and b, and leaves c in @last. */
static int read_key(struct toml_reader *reader, json_t **table, struct buffer *last)
{
	int r = read_key_part(reader, last);

	while (r >= 0 && take(reader, ".")) {
		r = enter(reader, table, last->data);
		if (r >= 0)
			r = read_key_part(reader, last);
	}
	return r;
}

static int read_pair(struct toml_reader *reader, json_t *table)
{
	_cleanup_buffer_ struct buffer key = { 0 };
	unsigned depth = reader->depth;
	json_t *value;

	int r = read_key(reader, &table, &key);
	if (r >= 0)
		r = take(reader, "=") ? read_value(reader, &value) : -EINVAL;
	if (r < 0)
		return r;
	reader->depth = depth;
	return json_object_set_new_nocheck(table, key.data, value) < 0 ? -ENOMEM : 0;
}

static int read_item(struct toml_reader *reader, json_t *list)
{
	json_t *value;

	int r = read_value(reader, &value);
	return r < 0 ? r : json_array_append_new(list, value) < 0 ? -ENOMEM : 0;
}

/* The rest of a list or of an inline table, up to @end. */
static int read_members(struct toml_reader *reader, json_t *container, const char *end)
{
	if (!container)
		return -ENOMEM;
	if (++reader->depth >= TOOL_FORMAT_DEPTH_LIMIT)
		return -EINVAL;

	do {
		skip_lines_and_comments(reader);
		if (*reader->at == *end)
			break;

		int r = *end == ']' ? read_item(reader, container) : read_pair(reader, container);
		if (r < 0)
			return r;
		skip_lines_and_comments(reader);
	} while (take(reader, ","));
	reader->depth--;
	return take(reader, end) ? 0 : -EINVAL;
}

/* Or a date. NULL without memory. */
static json_t *read_number(struct toml_reader *reader)
{
	static const char prefixes[] = "box";
	static const int bases[] = { 2, 8, 16 };
	_cleanup_buffer_ struct buffer text = { 0 };
	size_t size = strspn(reader->at, ALPHANUMERIC "+-_.: ");

	while (reader->at[size - 1] == ' ')
		size--;
	for (size_t i = 0; i < size; i++)
		buffer_append(&text, reader->at + i, reader->at[i] != '_');
	reader->at += size;
	if (text.failed || !text.data)
		return NULL;

	const char *prefix = size > 2 && text.data[0] == '0' && text.data[1]
				     ? strchr(prefixes, text.data[1])
				     : NULL;
	if (prefix)
		return json_integer(strtoll(text.data + 2, NULL, bases[prefix - prefixes]));

	json_t *number = json_loads(text.data + (text.data[0] == '+'), JSON_DECODE_ANY, NULL);
	return number ? number : json_text(text.data);
}

static int read_value(struct toml_reader *reader, json_t **ret)
{
	_cleanup_buffer_ struct buffer text = { 0 };
	_cleanup_json_ json_t *value = NULL;
	int r = 0;

	if (take(reader, "[")) {
		r = read_members(reader, value = json_array(), "]");
	} else if (take(reader, "{")) {
		r = read_members(reader, value = json_object(), "}");
	} else if (take(reader, "true")) {
		value = json_true();
	} else if (take(reader, "false")) {
		value = json_false();
	} else if (*reader->at == '"' || *reader->at == '\'') {
		r = read_string(reader, &text);
		value = json_text(text.data);
	} else if (strspn(reader->at, "0123456789+-") > 0 || text_after(reader->at, "inf") ||
		   text_after(reader->at, "nan")) {
		value = read_number(reader);
	} else {
		r = -EINVAL;
	}
	if (r < 0 || !value)
		return r < 0 ? r : -ENOMEM;
	*ret = TAKE_PTR(value);
	return 0;
}

/* The rest of [a.b] or [[a.b]]. Moves *@table from the root to the table that it names. */
static int read_header(struct toml_reader *reader, json_t **table)
{
	_cleanup_buffer_ struct buffer key = { 0 };
	bool in_list = take(reader, "[");

	reader->depth = 0;
	int r = read_key(reader, table, &key);
	if (r < 0 || !take(reader, in_list ? "]]" : "]"))
		return r < 0 ? r : -EINVAL;

	if (in_list) {
		json_t *list = json_object_get(*table, key.data);

		if (list && !json_is_array(list))
			return -EINVAL;
		if ((!list && json_object_set_new_nocheck(*table, key.data, list = json_array())) ||
		    json_array_append_new(list, json_object()))
			return -ENOMEM;
	}
	return enter(reader, table, key.data);
}

int toml_read(const char *text, json_t *out, struct sbx_error *err)
{
	struct toml_reader reader = { .at = text };
	json_t *table = out;
	size_t line = 1;
	int r = 0;

	while (r >= 0 && (skip_lines_and_comments(&reader), *reader.at)) {
		if (take(&reader, "[")) {
			table = out;
			r = read_header(&reader, &table);
		} else {
			r = read_pair(&reader, table);
		}
		if (r >= 0 && !strchr("#\r\n", reader.at[strspn(reader.at, " \t")]))
			r = -EINVAL;
	}
	if (r != -EINVAL)
		return r < 0 ? error_oom(err) : 0;

	for (const char *at = text; at < reader.at; at++)
		line += *at == '\n';
	return error_set(err, r, "line %zu is not valid TOML", line);
}

/* TOML spells strings, numbers and booleans as JSON does. */
static void write_scalar(const json_t *value, struct buffer *out)
{
	_cleanup_free_ char *text = json_dumps(value, JSON_ENCODE_ANY);

	if (text)
		buffer_append_string(out, text);
	else
		out->failed = true;
}

static void write_pairs(json_t *table, const char *separator, struct buffer *out);

static void write_value(json_t *value, struct buffer *out)
{
	if (json_is_object(value)) {
		buffer_append_string(out, "{ ");
		write_pairs(value, ", ", out);
		buffer_append_string(out, " }");
	} else if (json_is_array(value)) {
		buffer_append_string(out, "[");
		for (size_t i = 0; i < json_array_size(value); i++) {
			buffer_append_string(out, i > 0 ? ", " : "");
			write_value(json_array_get(value, i), out);
		}
		buffer_append_string(out, "]");
	} else {
		write_scalar(value, out);
	}
}

static void write_pairs(json_t *table, const char *separator, struct buffer *out)
{
	const char *key, *before = "";
	json_t *value;

	json_object_foreach(table, key, value) {
		_cleanup_json_ json_t *name = json_text(key);

		buffer_append_string(out, before);
		write_scalar(name, out);
		buffer_append_string(out, " = ");
		write_value(value, out);
		before = separator;
	}
}

void toml_write(json_t *settings, struct buffer *out)
{
	write_pairs(settings, "\n", out);
	buffer_append_string(out, "\n");
}
