/* Splitting a command line into words. Quoting is the POSIX shell's, and nothing is expanded. */
#include <string.h>

#include "common/text.h"
#include "tools/service/shell.h"

static bool is_blank(char c)
{
	return byte_is_one_of(c, " \t\r\n");
}

/* These two take what follows the opening quote, and return what follows the closing one. */

static const char *read_single_quoted(const char *at, struct buffer *word)
{
	const char *end = strchr(at, '\'');

	if (!end)
		return NULL;
	buffer_append(word, at, (size_t)(end - at));
	return end + 1;
}

static const char *read_double_quoted(const char *at, struct buffer *word)
{
	for (; *at != '"'; at++) {
		if (*at == '\0')
			return NULL;
		if (at[0] == '\\' && at[1] == '\n') {
			at++;
			continue;
		}
		if (at[0] == '\\' && byte_is_one_of(at[1], "\"\\$`"))
			at++;
		buffer_append(word, at, 1);
	}
	return at + 1;
}

static int read_word(const char **cursor, struct buffer *word, struct sbx_error *err)
{
	const char *at = *cursor;

	while (*at != '\0' && !is_blank(*at)) {
		char c = *at++;

		if (c == '\'' || c == '"') {
			at = c == '"' ? read_double_quoted(at, word) : read_single_quoted(at, word);
			if (!at)
				return error_set(
					err, -EINVAL,
					"'command' has an open %c quote; close it, or pass "
					"the words in 'args'",
					c);
		} else if (c != '\\') {
			buffer_append(word, &c, 1);
		} else if (*at == '\0') {
			return error_set(err, -EINVAL,
					 "'command' ends in a backslash; double it to keep it");
		} else if (*at++ != '\n') {
			buffer_append(word, at - 1, 1);
		}
	}
	*cursor = at;
	return word->failed ? error_oom(err) : 0;
}

int words_split(const char *text, struct strv *out, struct sbx_error *err)
{
	while (*text != '\0') {
		if (is_blank(*text)) {
			text++;
			continue;
		}
		if (text[0] == '\\' && text[1] == '\n') {
			text += 2;
			continue;
		}
		if (out->count > LIST_MAX_ENTRIES)
			return error_set(err, -E2BIG, "'command' has over %d arguments; send fewer",
					 LIST_MAX_ENTRIES);

		_cleanup_buffer_ struct buffer word = { 0 };
		int r = read_word(&text, &word, err);
		if (r < 0)
			return r;
		if (strv_add(out, word.data ? word.data : "") < 0)
			return error_oom(err);
	}
	return 0;
}

const char *words_find_operator(const char *text)
{
	/* Within a word, as in a URL or "pkg>=1", the short ones are likely meant as text. */
	static const char *const anywhere[] = { "&&", "||", "$(" };
	static const char *const at_start[] = { ">", "<", "|", "&", "1>", "2>" };
	bool starts_word = true;
	char quote = '\0';

	for (const char *at = text; *at; starts_word = !quote && is_blank(*at), at++) {
		if (*at == '\\' && quote != '\'' && at[1]) {
			at++;
			continue;
		}
		if (quote ? *at == quote : byte_is_one_of(*at, "'\""))
			quote = quote ? '\0' : *at;
		if (quote)
			continue;

		if (*at == ';' && (!at[1] || is_blank(at[1])))
			return ";";
		for (size_t i = 0; i < ARRAY_SIZE(anywhere); i++)
			if (text_after(at, anywhere[i]))
				return anywhere[i];
		for (size_t i = 0; starts_word && i < ARRAY_SIZE(at_start); i++)
			if (text_after(at, at_start[i]))
				return at_start[i];
	}
	return NULL;
}
