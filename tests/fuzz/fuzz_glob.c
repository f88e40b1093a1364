/* The input is a path, a NUL, and an ignore file. */
#include "tests/fuzz/fuzz.h"

#include <string.h>

#include "common/glob.h"
#include "common/path.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(glob_rules_freep) struct glob_rules *rules = NULL;
	_cleanup_free_ char *path = NULL, *parent = NULL;
	const char *text = (const char *)data;
	size_t used = strnlen(text, size) + 1;

	if (used > size || *text == '/' || path_normalize(text, &path) < 0 ||
	    glob_rules_parse(text + used, size - used, size % 2 ? GLOB_FOLD_CASE : 0, &rules) < 0)
		return 0;
	glob_check(text, NULL);

	if (glob_rules_match_last(rules, path, false, NULL) != GLOB_MATCHED)
		return 0;
	fuzz_check(glob_rules_match(rules, path, false));
	fuzz_check(glob_rules_reach_below(rules, "", GLOB_REACH_ANY));
	if (strchr(path, '/') && (parent = path_dirname(path)))
		fuzz_check(glob_rules_reach_below(rules, parent, GLOB_REACH_ANY));
	return 0;
}
