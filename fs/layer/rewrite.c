/* Writing the shortest log that gives an index: to start a layer, compact it, or fork it. */
#include <stdio.h>

#include "common/file.h"
#include "common/platform.h"
#include "fs/layer/log.h"
#include "fs/layer/upper.h"

#define NEW_LOG UPPER_LOG ".new"

enum {
	FRAME_SIZE = 64 << 10,
};

struct log_writer {
	struct rewritten_log done;
	struct buffer pending;
	size_t frame_start;
	int result;
	bool is_fork;
};

static void put(struct log_writer *writer, const struct record *record)
{
	record_encode(record, &writer->pending);
	writer->done.record_count++;
}

/* Ends the frame once it has @size bytes. Call only when every inode so far has a name. */
static void flush_if_over(struct log_writer *writer, size_t size)
{
	struct buffer *pending = &writer->pending;

	if (pending->size < size && !pending->failed)
		return;
	if (writer->result == 0)
		writer->result = log_end_frame(pending, writer->frame_start);
	if (writer->result == 0)
		writer->result = write_all(writer->done.fd, pending->data, pending->size);
	writer->done.size += pending->size;

	buffer_truncate(pending, 0);
	writer->frame_start = 0;
	log_begin_frame(pending);
}

static void put_by_path(struct log_writer *writer, enum record_type type,
			const struct hash_table *table)
{
	TABLE_FOREACH(struct original, original, table) {
		put(writer, &(struct record){ type, .original = original->record });
		flush_if_over(writer, FRAME_SIZE);
	}
}

static void put_inode(struct log_writer *writer, const struct inode *inode)
{
	struct record record = { RECORD_INODE, .inode = inode->record };

	if (writer->is_fork)
		record.inode.flags &= ~(uint32_t)INODE_WRITING;
	put(writer, &record);
	if (inode->xattrs.data)
		put(writer, &(struct record){ RECORD_XATTRS,
					      .xattrs = { inode->record.id, inode->xattrs } });
}

static void put_section(struct log_writer *writer, const struct steps *steps, enum section section)
{
	struct section_record record = { section,
					 writer->is_fork ? 1 : steps->section.next_checkpoint };

	put(writer, &(struct record){ RECORD_SECTION, .section = record });
}

static void put_step(struct log_writer *writer, const struct step *step, bool is_open)
{
	TABLE_FOREACH(struct image, image, &step->images) {
		buffer_append(&writer->pending, image->bytes, image->size);
		writer->done.record_count++;
		flush_if_over(writer, FRAME_SIZE);
	}
	STRV_FOREACH(program, &step->programs)
		put(writer, &(struct record){ RECORD_PROGRAM, .program = program });
	if (!is_open)
		put(writer, &(struct record){ RECORD_MARK, .mark = step->mark });
	STRV_FOREACH(path, &step->left_out)
		put(writer, &(struct record){ RECORD_LEFT_OUT, .left_out.path = path });
}

static void put_history(struct log_writer *writer, const struct index *index)
{
	const struct steps *steps = &index->steps;
	struct mark_record start = { .at_ms = wall_ms(),
				     .next_content = index->counters.next_content };

	put_section(writer, steps, SECTION_PAST);
	if (writer->is_fork)
		put(writer, &(struct record){ RECORD_MARK, .mark = start });
	for (size_t i = 0; !writer->is_fork && i < steps->count; i++)
		put_step(writer, &steps->items[i], i == steps->count - 1);
	put_section(writer, steps, SECTION_CHANGES);
}

static void put_index(struct log_writer *writer, const struct index *index)
{
	log_put_header(&writer->pending);
	writer->frame_start = writer->pending.size;
	log_begin_frame(&writer->pending);

	put(writer, &(struct record){ RECORD_START, .start = index->counters });
	put_section(writer, &index->steps, SECTION_PRESENT);
	put_inode(writer, index->root);
	for (const struct entry *entry = NULL; (entry = index_walk(index->root, entry));) {
		struct name_record name = { entry->directory->record.id, entry->inode->record.id,
					    .name = entry->name };

		if (entry->inode->record.flags & INODE_LEFT_OUT)
			continue;
		put_inode(writer, entry->inode);
		put(writer, &(struct record){ RECORD_NAME, .name = name });
		flush_if_over(writer, FRAME_SIZE);
	}
	put_by_path(writer, RECORD_ORIGINAL, &index->originals);
	put_by_path(writer, RECORD_SEEN, &index->seen);
	put_history(writer, index);
	flush_if_over(writer, 0);
}

int log_rewrite(const struct index *index, int dir_fd, unsigned flags, struct rewritten_log *ret)
{
	_cleanup_close_ int fd =
		openat(dir_fd, NEW_LOG, O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (fd < 0)
		return negative_errno();

	struct log_writer writer = { .done.fd = fd, .is_fork = flags & REWRITE_FORK };
	put_index(&writer, index);
	buffer_clear(&writer.pending);

	int r = writer.result;
	if (r == 0 && (flags & REWRITE_DURABLE) && fsync(fd) < 0)
		r = negative_errno();
	if (r == 0 && renameat(dir_fd, NEW_LOG, dir_fd, UPPER_LOG) < 0)
		r = negative_errno();
	if (r < 0) {
		unlinkat(dir_fd, NEW_LOG, 0);
		return r;
	}

	take_fd(&fd);
	*ret = writer.done;
	return 0;
}
