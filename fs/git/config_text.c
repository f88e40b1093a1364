#include "fs/git/config_text.h"

#include <strings.h>

#include "common/text.h"

struct config_parser {
	const char *at;
	const char *end;
	struct buffer section;
	struct buffer subsection;
	bool has_subsection;
	struct buffer name;
	struct buffer value;
};

/* Each escape of a value, then the character that it stands for. */
static const char value_escapes[][2] = {
	{ 'n', '\n' }, { 't', '\t' }, { 'b', '\b' }, { '"', '"' }, { '\\', '\\' },
};

static bool is_letter(char c)
{
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static bool is_name_character(char c)
{
	return is_letter(c) || (c >= '0' && c <= '9') || c == '-';
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r';
}

/* CRLF reads as one newline, and so does the end of the text. */
static char next(struct config_parser *parser)
{
	if (parser->at == parser->end)
		return '\n';

	char c = *parser->at++;
	if (c == '\r' && parser->at < parser->end && *parser->at == '\n')
		return *parser->at++;
	return c;
}

static char skip_blanks(struct config_parser *parser, char c)
{
	while (is_blank(c))
		c = next(parser);
	return c;
}

static void skip_line(struct config_parser *parser)
{
	while (next(parser) != '\n')
		;
}

static const char *string_of(const struct buffer *buffer)
{
	return buffer->size > 0 ? buffer->data : "";
}

static int parse_subsection(struct config_parser *parser)
{
	for (char c = next(parser); c != '"'; c = next(parser)) {
		if (c == '\\')
			c = next(parser);
		if (c == '\n')
			return -EBADMSG;
		buffer_append(&parser->subsection, &c, 1);
	}
	return next(parser) == ']' ? 0 : -EBADMSG;
}

/* [section], [section "subsection"], or the older [section.subsection], which folds case. */
static int parse_header(struct config_parser *parser)
{
	char c = next(parser);

	buffer_truncate(&parser->section, 0);
	buffer_truncate(&parser->subsection, 0);
	for (; is_name_character(c); c = next(parser))
		buffer_append(&parser->section, &c, 1);
	if (parser->section.size == 0)
		return parser->section.failed ? -ENOMEM : -EBADMSG;

	parser->has_subsection = c != ']';
	if (c == '.') {
		for (c = next(parser); is_name_character(c) || c == '.'; c = next(parser))
			buffer_append(&parser->subsection, &(char){ is_letter(c) ? c | 0x20 : c },
				      1);
		if (c != ']')
			buffer_append(&parser->subsection, ".", 1);
	}
	if (c == ']')
		return 0;
	if (!is_blank(c) || skip_blanks(parser, c) != '"')
		return -EBADMSG;
	return parse_subsection(parser);
}

static int parse_escape(struct config_parser *parser)
{
	char c = next(parser);

	if (c == '\n')
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(value_escapes); i++)
		if (value_escapes[i][0] == c)
			return buffer_append(&parser->value, &value_escapes[i][1], 1);
	return -EBADMSG;
}

static int parse_value(struct config_parser *parser)
{
	struct buffer *value = &parser->value;
	size_t kept = 0; /* without the blanks that may turn out to be trailing */
	bool quoted = false;

	buffer_truncate(value, 0);
	for (char c = next(parser); c != '\n'; c = next(parser)) {
		if (!quoted && (c == '#' || c == ';')) {
			skip_line(parser);
			break;
		}
		if (!quoted && is_blank(c)) {
			if (value->size > 0)
				buffer_append(value, &c, 1);
			continue;
		}

		int r = 0;
		if (c == '\\')
			r = parse_escape(parser);
		else if (c == '"')
			quoted = !quoted;
		else
			r = buffer_append(value, &c, 1);
		if (r < 0)
			return r;
		kept = value->size;
	}
	buffer_truncate(value, kept);
	return quoted ? -EBADMSG : 0;
}

static int parse_entry(struct config_parser *parser, char c, config_visit_fn *visit, void *userdata)
{
	if (!is_letter(c) || parser->section.size == 0)
		return -EBADMSG;

	buffer_truncate(&parser->name, 0);
	for (; is_name_character(c); c = next(parser))
		buffer_append(&parser->name, &c, 1);

	c = skip_blanks(parser, c);
	if (c != '=' && c != '\n')
		return -EBADMSG;

	int r = c == '=' ? parse_value(parser) : 0;
	if (r < 0)
		return r;
	if (parser->section.failed || parser->subsection.failed || parser->name.failed ||
	    parser->value.failed)
		return -ENOMEM;

	const struct config_entry entry = {
		.section = parser->section.data,
		.subsection = parser->has_subsection ? string_of(&parser->subsection) : NULL,
		.name = parser->name.data,
		.value = c == '=' ? string_of(&parser->value) : NULL,
	};
	return visit(userdata, &entry);
}

static void parser_clear(struct config_parser *parser)
{
	buffer_clear(&parser->section);
	buffer_clear(&parser->subsection);
	buffer_clear(&parser->name);
	buffer_clear(&parser->value);
}

int config_parse(const char *text, size_t size, config_visit_fn *visit, void *userdata)
{
	if (size == 0)
		return 0;

	_cleanup_(parser_clear) struct config_parser parser = { .at = text, .end = text + size };
	parser.at += utf8_mark_size(text, size);

	while (parser.at < parser.end) {
		char c = skip_blanks(&parser, next(&parser));
		int r = 0;

		if (c == '#' || c == ';')
			skip_line(&parser);
		else if (c == '[')
			r = parse_header(&parser);
		else if (c != '\n')
			r = parse_entry(&parser, c, visit, userdata);
		if (r < 0)
			return r;
	}
	return 0;
}

bool config_entry_is(const struct config_entry *entry, const char *key)
{
	const char *first_dot = strchr(key, '.');
	const char *last_dot = strrchr(key, '.');
	size_t section_size = (size_t)(first_dot - key);

	if (strlen(entry->section) != section_size ||
	    strncasecmp(entry->section, key, section_size) != 0)
		return false;
	if (!streq(last_dot + 1, "*") && strcasecmp(entry->name, last_dot + 1) != 0)
		return false;
	if (first_dot == last_dot || !entry->subsection)
		return first_dot == last_dot && !entry->subsection;

	const char *subsection = first_dot + 1;
	size_t size = (size_t)(last_dot - subsection);
	if (size == 1 && *subsection == '*')
		return true;
	return strlen(entry->subsection) == size &&
	       memcmp(entry->subsection, subsection, size) == 0;
}

static void append_header(struct buffer *out, const struct config_entry *entry)
{
	buffer_printf(out, "[%s", entry->section);
	if (entry->subsection) {
		buffer_append_string(out, " \"");
		for (const char *c = entry->subsection; *c; c++) {
			if (*c == '"' || *c == '\\')
				buffer_append_string(out, "\\");
			buffer_append(out, c, 1);
		}
		buffer_append_string(out, "\"");
	}
	buffer_append_string(out, "]\n");
}

static void append_value(struct buffer *out, const char *value)
{
	bool quoted = value[0] == ' ' || text_ends_with(value, " ") || strpbrk(value, "#;\r");
	const char *quote = quoted ? "\"" : "";

	buffer_printf(out, " = %s", quote);
	for (const char *c = value; *c; c++) {
		size_t i = 0;

		while (i < ARRAY_SIZE(value_escapes) && value_escapes[i][1] != *c)
			i++;
		if (i < ARRAY_SIZE(value_escapes))
			buffer_printf(out, "\\%c", value_escapes[i][0]);
		else
			buffer_append(out, c, 1);
	}
	buffer_append_string(out, quote);
}

int config_write(struct config_writer *writer, const struct config_entry *entry)
{
	_cleanup_buffer_ struct buffer header = { 0 };

	append_header(&header, entry);
	if (header.failed) {
		writer->text.failed = true;
		return -ENOMEM;
	}
	if (!streq(header.data, string_of(&writer->header))) {
		buffer_append(&writer->text, header.data, header.size);
		buffer_clear(&writer->header);
		writer->header = header;
		header = (struct buffer){ 0 };
	}

	buffer_printf(&writer->text, "\t%s", entry->name);
	if (entry->value)
		append_value(&writer->text, entry->value);
	return buffer_append_string(&writer->text, "\n");
}

int config_write_value(struct config_writer *writer, const char *section, const char *name,
		       const char *value)
{
	return config_write(writer, &(struct config_entry){ section, NULL, name, value });
}

void config_writer_clear(struct config_writer *writer)
{
	buffer_clear(&writer->text);
	buffer_clear(&writer->header);
}
