/* Any bytes as a log: no crash, and whatever is accepted adds up to a tree. */
#include "tests/fuzz/fuzz.h"

#include <sys/stat.h>

#include "fs/layer/index.h"
#include "fs/layer/log.h"

static void check_tree(const struct index *index)
{
	uint64_t bytes = 0;
	size_t reached = 0;

	for (const struct entry *entry = NULL; (entry = index_walk(index->root, entry));) {
		fuzz_check(++reached <= index->entries.count);
		fuzz_check(index_entry(index, entry->directory, entry->name) == entry);
		fuzz_check(!S_ISDIR(entry->inode->record.mode) || entry->inode->name_count == 1);
	}
	fuzz_check(reached == index->entries.count);

	TABLE_FOREACH(struct inode, inode, &index->inodes) {
		fuzz_check(inode->names || inode == index->root);
		if (inode->record.content && !(inode->record.flags & INODE_UNCHARGED))
			bytes += content_usage(inode->record.size);
		bytes += inode->xattrs.size;
	}
	fuzz_check(bytes == index->content_bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(index_clear) struct index index = { 0 };
	const char *bytes = (const char *)data;
	size_t payload_size;

	log_check_header(bytes, size);
	if (log_check_frame(bytes, size, &payload_size) > 0)
		fuzz_check(LOG_FRAME_HEADER_SIZE + payload_size <= size);

	/* As a payload, since a fuzzer does not get past a checksum. */
	fuzz_check(index_init(&index) == 0);
	index_apply_all(&index, bytes, size);
	index_free_unnamed(&index);
	check_tree(&index);
	return 0;
}
