/* Splitting a command line: quoting its words again must give the same words. */
#include "tests/fuzz/fuzz.h"

#include "common/text.h"
#include "tools/service/shell.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_free_ char *line = strndup((const char *)data, size);
	_cleanup_strv_ struct strv words = { 0 };
	_cleanup_strv_ struct strv again = { 0 };
	_cleanup_buffer_ struct buffer quoted = { 0 };

	if (line)
		(void)words_find_operator(line);
	if (!line || words_split(line, &words, NULL) < 0 || words.count == 0)
		return 0;
	STRV_FOREACH(word, &words) {
		buffer_append_string(&quoted, " '");
		for (const char *at = word; *at != '\0'; at++)
			buffer_append(&quoted, *at == '\'' ? "'\\''" : at, *at == '\'' ? 4 : 1);
		buffer_append_string(&quoted, "'");
	}
	fuzz_check(words_split(quoted.data, &again, NULL) == 0 && again.count == words.count);
	for (size_t i = 0; i < words.count; i++)
		fuzz_check(streq(words.items[i], again.items[i]));
	return 0;
}
