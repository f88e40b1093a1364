/* Marking an index stays within it, and changes at most one bit for each entry that it reports. */
#include "fs/git/index_entries.h"
#include "tests/fuzz/fuzz.h"

static int mark_all(void *userdata, const char *path, uint32_t mode)
{
	(void)userdata;
	(void)mode;
	fuzz_check(path[0] != '\0');
	return 1;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_buffer_ struct buffer index = { 0 };
	int changed = 0;

	if (buffer_append(&index, data, size) < 0)
		return 0;

	/* As a shared index, whose checksum is left alone, so the git module need not load. */
	int marked = index_entries_visit(&index, true, mark_all, NULL);
	fuzz_check(index.size == size);
	for (size_t i = 0; i < size; i++) {
		uint8_t byte = (uint8_t)index.data[i];

		fuzz_check(byte == data[i] || byte == (data[i] | 0x80));
		changed += byte != data[i];
	}
	fuzz_check(marked < 0 || changed <= marked);
	return 0;
}
