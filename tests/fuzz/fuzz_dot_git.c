/* The .git rule: no letter case, parent or child gets a path out of it. */
#include "tests/fuzz/fuzz.h"

#include <string.h>

#include "common/dot_git.h"
#include "common/text.h"
#include "fs/tree/rules.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(rules_freep) struct rules *rules = NULL;
	_cleanup_free_ char *path = strndup((const char *)data, size);

	name_is_dot_git((const char *)data, size);
	fuzz_check(path && rules_new(GIT_ACCESS_READ, &rules) == 0);

	bool is_git = path_has_dot_git(path);
	fuzz_check(is_git == ((rules_check(rules, path, false).traits & PATH_READ_ONLY) != 0));

	_cleanup_free_ char *nested = text_format("a/%s/b", path);
	_cleanup_free_ char *holder = text_format("%s/.git/%s", path, path);
	fuzz_check(nested && path_has_dot_git(nested) == is_git);
	fuzz_check(holder && path_has_dot_git(holder));

	for (char *at = path; *at; at++)
		if ((*at | 0x20) >= 'a' && (*at | 0x20) <= 'z')
			*at ^= 0x20;
	fuzz_check(path_has_dot_git(path) == is_git);
	return 0;
}
