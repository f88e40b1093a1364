/* JSON as JavaScript programs read their settings: with comments, and commas before an end. */
#include "common/text.h"
#include "launcher/policy/tool_format.h"

/* Whether @text starts with the escape of a surrogate whose second digit is one of @digits. */
static bool is_surrogate(const char *text, const char *digits)
{
	return (text_after(text, "\\ud") || text_after(text, "\\uD")) &&
	       strspn(text + 3, "0123456789abcdefABCDEF") >= 3 && strchr(digits, text[3]);
}

/* Returns the size of the escape at @at. Half a pair, which a cut string leaves, becomes U+FFFD. */
static size_t mend_escape(char *at)
{
	static const char high[] = "89abAB", low[] = "cdefCDEF";

	if (is_surrogate(at, high) && is_surrogate(at + 6, low))
		return 12;
	if (is_surrogate(at, high) || is_surrogate(at, low))
		memcpy(at + 2, (char[]){ 'f', 'f', 'f', 'd' }, 4);
	return at[1] ? 2 : 1;
}

/* From the opening quote to the closing one, or the end of the text. */
static char *skip_string(char *at)
{
	for (at++; *at && *at != '"';)
		at += *at == '\\' ? mend_escape(at) : 1;
	return at;
}

/* The end of the comment at @at, or NULL if none is there. */
static char *comment_end(char *at)
{
	char *end = text_after(at, "/*") ? strstr(at + 2, "*/") : NULL;

	if (end)
		return end + 2;
	return text_after(at, "//") ? at + strcspn(at, "\r\n") : NULL;
}

/* Puts blanks in place of what is not JSON, so that lines keep their numbers. */
static void make_strict(char *text)
{
	char *comma = NULL;

	for (char *at = text; *at;) {
		const char *end = comment_end(at);

		if (end) {
			for (; at < end; at++)
				*at = *at == '\n' ? '\n' : ' ';
			continue;
		}
		if (comma && (*at == ']' || *at == '}'))
			*comma = ' ';
		if (!strchr(" \t\r\n", *at))
			comma = *at == ',' ? at : NULL;
		if (*at == '"')
			at = skip_string(at);
		at += *at != '\0';
	}
}

int lenient_json_read(const char *text, json_t *out, struct sbx_error *err)
{
	_cleanup_free_ char *strict = strdup(text);
	json_error_t error;

	if (!strict)
		return error_oom(err);
	make_strict(strict);
	if (!strict[strspn(strict, " \t\r\n")])
		return 0;

	_cleanup_json_ json_t *document = json_loads(strict, JSON_ALLOW_NUL, &error);
	if (!document && json_error_code(&error) == json_error_out_of_memory)
		return error_oom(err);
	if (!document)
		return error_set(err, -EINVAL, "line %d is not valid JSON", error.line);
	if (!json_is_object(document))
		return error_set(err, -EINVAL, "it is not a JSON object");
	return json_object_update(out, document) < 0 ? error_oom(err) : 0;
}
