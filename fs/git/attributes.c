#include "fs/git/attributes.h"

#include "common/glob.h"
#include "common/strv.h"
#include "common/text.h"

enum {
	MAX_LINE_SIZE = 2048, /* git's own limit */
	MAX_EXPANSIONS = 64,  /* for each line, so that macros that name each other end */
};

#define BLANKS " \t\r"

struct attribute_line {
	struct glob_rules *pattern; /* NULL for a macro */
	char *macro;
	struct strv words;
};

struct attribute_file {
	struct attribute_line *lines;
	size_t count;
	bool has_macros;
};

static const char *const attribute_names[ATTRIBUTE_COUNT] = {
	[ATTRIBUTE_TEXT] = "text",   [ATTRIBUTE_CRLF] = "crlf",	    [ATTRIBUTE_EOL] = "eol",
	[ATTRIBUTE_IDENT] = "ident", [ATTRIBUTE_FILTER] = "filter",
};

static const char *const value_names[] = {
	[VALUE_AUTO] = "auto", [VALUE_INPUT] = "input", [VALUE_LF] = "lf",
	[VALUE_CRLF] = "crlf", [VALUE_LFS] = "lfs",
};

static void line_clear(struct attribute_line *line)
{
	glob_rules_free(line->pattern);
	free(line->macro);
	strv_clear(&line->words);
}

/* Reads a pattern in C quotes into @out. Returns what follows it, or NULL if it is not one. */
static const char *unquote(const char *text, struct buffer *out)
{
	static const char letters[] = "abfnrtv\\\"";
	static const char meanings[] = "\a\b\f\n\r\t\v\\\"";

	for (text++; *text != '"'; text++) {
		char c = *text;

		if (c == '\\' && strspn(text + 1, "01234567") >= 3) {
			c = (char)((text[1] & 7) << 6 | (text[2] & 7) << 3 | (text[3] & 7));
			text += 3;
		} else if (c == '\\') {
			const char *letter = *++text ? strchr(letters, *text) : NULL;

			if (!letter)
				return NULL;
			c = meanings[letter - letters];
		}
		if (c == '\0' || c == '\n')
			return NULL;
		buffer_append(out, &c, 1);
	}
	return text + 1;
}

/* 1 if @text is a rule or a macro, 0 if it is to be skipped, or -ENOMEM. */
static int parse_line(const char *text, struct attribute_line *out)
{
	_cleanup_buffer_ struct buffer pattern = { 0 };

	text += strspn(text, BLANKS);
	if (*text == '#')
		return 0;

	const char *rest = *text == '"' ? unquote(text, &pattern) : NULL;
	if (!rest) {
		rest = text + strcspn(text, BLANKS);
		buffer_truncate(&pattern, 0);
		buffer_append(&pattern, text, (size_t)(rest - text));
	}
	while (*(rest += strspn(rest, BLANKS))) {
		size_t size = strcspn(rest, BLANKS);

		strv_add_owned(&out->words, strndup(rest, size));
		rest += size;
	}
	if (pattern.failed || out->words.failed)
		return -ENOMEM;
	if (pattern.size == 0 || pattern.data[0] == '!')
		return 0;

	const char *macro = text_after(pattern.data, "[attr]");
	if (macro && *macro)
		return (out->macro = strdup(macro)) ? 1 : -ENOMEM;
	return glob_rules_parse(pattern.data, pattern.size, 0, &out->pattern) < 0 ? -ENOMEM : 1;
}

static int add_line(struct attribute_file *file, const char *data, size_t size)
{
	struct attribute_line line = { 0 };
	_cleanup_free_ char *text = strndup(data, size);

	int r = text ? parse_line(text, &line) : -ENOMEM;
	if (r > 0 && array_grow(&file->lines, file->count, sizeof(line)) < 0)
		r = -ENOMEM;
	if (r <= 0) {
		line_clear(&line);
		return r;
	}
	file->has_macros |= line.macro != NULL;
	file->lines[file->count++] = line;
	return 0;
}

int attribute_file_parse(const char *text, size_t size, struct attribute_file **ret)
{
	struct attribute_file *file = calloc(1, sizeof(*file));
	size_t at = utf8_mark_size(text, size);

	if (!file)
		return -ENOMEM;
	while (at < size) {
		const char *end = memchr(text + at, '\n', size - at);
		size_t line_size = end ? (size_t)(end - text) - at : size - at;

		if (line_size < MAX_LINE_SIZE && add_line(file, text + at, line_size) < 0) {
			attribute_file_free(file);
			return -ENOMEM;
		}
		at += line_size + 1;
	}
	*ret = file;
	return 0;
}

void attribute_file_free(struct attribute_file *file)
{
	if (!file)
		return;
	for (size_t i = 0; i < file->count; i++)
		line_clear(&file->lines[i]);
	free(file->lines);
	free(file);
}

static enum attribute_value value_of(const char *word)
{
	const char *equals = strchr(word, '=');

	if (word[0] == '-')
		return VALUE_UNSET;
	if (word[0] == '!')
		return VALUE_UNSPECIFIED;
	if (!equals)
		return VALUE_SET;
	for (size_t i = 0; i < ARRAY_SIZE(value_names); i++)
		if (value_names[i] && streq(equals + 1, value_names[i]))
			return (enum attribute_value)i;
	return VALUE_UNSPECIFIED;
}

static void set_if_undecided(const char *word, struct attributes *attributes)
{
	const char *name = word + (word[0] == '-' || word[0] == '!');

	for (size_t i = 0; i < ATTRIBUTE_COUNT; i++) {
		const char *rest = text_after(name, attribute_names[i]);

		if (rest && (!*rest || *rest == '=') && attributes->values[i] == VALUE_UNDECIDED)
			attributes->values[i] = (uint8_t)value_of(word);
	}
}

static const struct strv *find_macro(const struct macro_files *macros, const char *name)
{
	for (size_t i = 0; i < MACRO_FILE_COUNT; i++) {
		const struct attribute_file *file = macros->files[i];

		for (size_t j = file && file->has_macros ? file->count : 0; j-- > 0;)
			if (file->lines[j].macro && streq(file->lines[j].macro, name))
				return &file->lines[j].words;
	}
	return NULL;
}

/* A later word overrides an earlier one. A macro counts as its words, at its own position. */
static void apply_words(const struct strv *words, const struct macro_files *macros,
			unsigned *expansions, struct attributes *attributes)
{
	for (size_t i = words->count; i-- > 0;) {
		const char *word = words->items[i];
		const struct strv *expansion = find_macro(macros, word);

		set_if_undecided(word, attributes);
		if (expansion && ++*expansions <= MAX_EXPANSIONS)
			apply_words(expansion, macros, expansions, attributes);
		else if (streq(word, "binary"))
			set_if_undecided("-text", attributes);
	}
}

void attribute_file_apply(const struct attribute_file *file, const char *path,
			  const struct macro_files *macros, struct attributes *attributes)
{
	for (size_t i = file ? file->count : 0; i-- > 0;) {
		const struct attribute_line *line = &file->lines[i];
		unsigned expansions = 0;

		if (glob_rules_match_last(line->pattern, path, false, NULL) == GLOB_MATCHED)
			apply_words(&line->words, macros, &expansions, attributes);
	}
}
