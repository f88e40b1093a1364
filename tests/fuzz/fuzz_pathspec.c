/* The input is lines: a path, then pathspecs. */
#include "tests/fuzz/fuzz.h"

#include <string.h>

#include "common/path.h"
#include "common/pathspec.h"
#include "common/strv.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(pathspec_freep) struct pathspec *pathspec = NULL;
	_cleanup_free_ char *text = strndup((const char *)data, size), *path = NULL, *parent = NULL;
	_cleanup_strv_ struct strv lines = { 0 };

	if (!text || strv_split(&lines, text, '\n') < 0 || lines.count == 0 ||
	    *lines.items[0] == '/' || path_normalize(lines.items[0], &path) < 0 ||
	    pathspec_new(strv_items(&lines) + 1, "/root", &pathspec, NULL) < 0)
		return 0;

	if (pathspec_match(pathspec, path) && strchr(path, '/') && (parent = path_dirname(path)))
		fuzz_check(pathspec_reaches_below(pathspec, parent));
	return 0;
}
