/* The entries of an undo record. */
#include "tests/fuzz/fuzz.h"

#include <string.h>

#include "common/dot_git.h"
#include "fs/change/journal.h"
#include "fs/change/sorted.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_journal_ struct journal journal = JOURNAL_INIT;

	if (journal_parse(&journal, (const char *)data, size) < 0)
		return 0;

	for (size_t i = 0; i < journal.count; i++) {
		const char *path = journal.items[i].path;

		fuzz_check(sorted_find(SORTED(&journal), path) == &journal.items[i]);
		fuzz_check(*path != '/' && strncmp(path, "../", 3) != 0 && !strstr(path, "/../"));
		fuzz_check(!path_has_dot_git(path));
	}
	return 0;
}
