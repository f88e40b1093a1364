/* Marking an index leaves one that still parses, with the same paths. */
#include "common/text.h"
#include "fs/git/index_entries.h"
#include "tests/fuzz/fuzz.h"

static int note_and_mark(void *paths, const char *path, uint32_t mode)
{
	return buffer_printf(paths, "%o %s\n", mode, path) < 0 ? -ENOMEM : 1;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_buffer_ struct buffer index = { 0 }, before = { 0 }, after = { 0 };

	/* As a shared index, whose checksum is left alone, so the git module need not load. */
	if (buffer_append(&index, data, size) < 0 ||
	    index_entries_visit(&index, true, note_and_mark, &before) <= 0)
		return 0;

	fuzz_check(index.size == size);
	fuzz_check(index_entries_visit(&index, true, note_and_mark, &after) > 0);
	fuzz_check(streq(before.data, after.data));
	return 0;
}
