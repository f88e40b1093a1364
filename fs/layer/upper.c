/* Opening an upper layer, committing frames to its log, syncing it and forking it. */
#include "fs/layer/upper.h"

#include <string.h>

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/subtree.h"
#include "common/text.h"
#include "fs/layer/log.h"

enum {
	/* Set aside past the log's end, so that on a full disk files can still be removed. */
	LOG_RESERVE = 64 << 10,
	/* A log is rewritten once it holds this many records more than twice those it needs. */
	COMPACTION_SLACK = 1 << 16,
	/* What a name and its inode count as towards a limit. */
	NAME_USAGE = 512,
	/* Past this many new files, flushing the whole disk is quicker than flushing each. */
	SINGLE_FLUSHES_MAX = 32,
};

static int replay(struct upper *upper, const char *path, const struct buffer *log,
		  struct sbx_error *err)
{
	int r = log_check_header(log->data, log->size);
	if (r == -EPROTONOSUPPORT)
		return error_set(err, r, "'%s' was written by a newer sbx; use that version", path);
	if (r < 0)
		return error_set(err, r, "'%s/" UPPER_LOG "' is not the log of a workspace", path);
	upper->log_is_old = r > 0;

	size_t at = LOG_HEADER_SIZE, size;
	while ((r = log_check_frame(log->data + at, log->size - at, &size)) > 0) {
		long count = index_apply_all(&upper->index, log->data + at + LOG_FRAME_HEADER_SIZE,
					     size);
		if (count < 0) {
			r = (int)count;
			break;
		}
		index_free_unnamed(&upper->index);
		upper->log_count += (uint64_t)count;
		at += LOG_FRAME_HEADER_SIZE + size;
	}
	if (r == -EBADMSG)
		return error_set(err, r,
				 "'%s/" UPPER_LOG
				 "' is damaged at byte %zu; copy the directory, then "
				 "truncate the log to that size to keep the changes before it",
				 path, at);
	if (r < 0)
		return error_oom(err);

	upper->log_size = at;
	return 0;
}

/* Takes the size and mtime of each INODE_WRITING file from its content file. */
static int stat_written_files(struct upper *upper)
{
	TABLE_FOREACH(struct inode, inode, &upper->index.inodes) {
		struct stat status;

		if (!(inode->record.flags & INODE_WRITING) || !inode->record.content)
			continue;

		struct content_name name = content_name(inode->record.content);
		if (fstatat(upper->dir_fd, name.text, &status, 0) == 0)
			index_note_write(&upper->index, inode, (uint64_t)status.st_size,
					 status.st_mtim);
		else if (errno != ENOENT)
			return negative_errno();
	}
	return 0;
}

static int load(struct upper *upper, const char *path, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer log = { 0 };

	upper->dir_fd = open_directory_at(upper->parent_fd, upper->name);
	if (upper->dir_fd < 0)
		return upper->dir_fd == -ENOENT
			       ? 0
			       : error_errno(err, upper->dir_fd, "cannot open '%s'", path);

	_cleanup_close_ int fd =
		openat(upper->dir_fd, UPPER_LOG,
		       (upper->writable ? O_RDWR : O_RDONLY) | O_NOFOLLOW | O_CLOEXEC);
	int r = fd < 0 ? negative_errno() : read_all(fd, SIZE_MAX, &log);
	if (r < 0 && r != -ENOENT)
		return error_errno(err, r, "cannot read '%s/" UPPER_LOG "'", path);

	/* A power cut may leave a new log without its first write. */
	if (log.size > 0 && (r = replay(upper, path, &log, err)) < 0)
		return r;

	r = stat_written_files(upper);
	if (r == 0 && upper->writable && upper->log_size < log.size &&
	    ftruncate(fd, (off_t)upper->log_size) < 0)
		r = negative_errno();
	if (r == 0 && upper->writable)
		r = content_remove_unused(upper);
	if (r < 0)
		return error_errno(err, r, "cannot open '%s'", path);

	if (upper->writable && log.size > 0)
		upper->log_fd = take_fd(&fd);
	return 0;
}

static void release_content(void *data, uint64_t content)
{
	content_remove(data, content);
}

static int open_parent(const char *path, struct sbx_error *err)
{
	_cleanup_free_ char *parent = path_dirname(path);
	if (!parent)
		return error_oom(err);

	int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? error_errno(err, -errno, "cannot open '%s'", parent) : fd;
}

int upper_open(const char *path, bool writable, struct timespec born, struct upper **ret,
	       struct sbx_error *err)
{
	_cleanup_(upper_freep) struct upper *upper = malloc(sizeof(*upper));
	if (!upper)
		return error_oom(err);

	*upper =
		(struct upper){ .writable = writable, .parent_fd = -1, .dir_fd = -1, .log_fd = -1 };
	upper->name = strdup(path_basename(path));
	upper->reads.fd = -1;
	upper->reads.name = text_format("%s" READS_SUFFIX, path_basename(path));
	if (!upper->name || !upper->reads.name || index_init(&upper->index) < 0)
		return error_oom(err);
	upper->index.counters.born = born;

	upper->parent_fd = open_parent(path, err);
	if (upper->parent_fd < 0)
		return upper->parent_fd;

	int r = load(upper, path, err);
	if (r < 0)
		return r;

	upper->first_new_content = upper->index.counters.next_content;
	if (writable) {
		/* The last writer may have ended before it had caught up. */
		upper->backlog.added = upper->log_count > 0;
		upper->index.steps.release = release_content;
		upper->index.steps.release_data = upper;
	}
	*ret = TAKE_PTR(upper);
	return 0;
}

void upper_free(struct upper *upper)
{
	if (!upper)
		return;
	index_clear(&upper->index);
	buffer_clear(&upper->frame);
	closep(&upper->log_fd);
	closep(&upper->dir_fd);
	closep(&upper->parent_fd);
	closep(&upper->reads.fd);
	TABLE_FOREACH(struct table_link, link, &upper->reads.noted)
		free(link);
	table_clear(&upper->reads.noted);
	free(upper->reads.name);
	free(upper->name);
	free(upper);
}

void upper_put(struct upper *upper, const struct record *record)
{
	if (upper->frame.size == 0)
		log_begin_frame(&upper->frame);
	record_encode(record, &upper->frame);
}

void upper_put_inode(struct upper *upper, const struct inode_record *inode)
{
	upper_put(upper, &(struct record){ RECORD_INODE, .inode = *inode });
}

void upper_put_name(struct upper *upper, const struct inode *directory, const char *name,
		    uint64_t inode, struct timespec time)
{
	upper_put(upper, &(struct record){ RECORD_NAME,
					   .name = { directory->record.id, inode, name, time } });
}

void upper_put_original(struct upper *upper, const struct original_record *original)
{
	upper_put(upper, &(struct record){ RECORD_ORIGINAL, .original = *original });
}

void upper_drop_original(struct upper *upper, const char *path)
{
	upper_put(upper, &(struct record){ RECORD_NO_ORIGINAL, .original.path = path });
}

void upper_put_xattrs(struct upper *upper, const struct inode *inode, struct xattrs set)
{
	upper_put(upper, &(struct record){ RECORD_XATTRS, .xattrs = { inode->record.id, set } });
}

void upper_put_seen(struct upper *upper, const char *path, struct timespec ctime)
{
	upper_put(upper,
		  &(struct record){ RECORD_SEEN, .original = { .path = path, .ctime = ctime } });
}

static int start_new_log(struct upper *upper)
{
	struct rewritten_log log;

	if (upper->dir_fd < 0)
		upper->dir_fd = ensure_directory_at(upper->parent_fd, upper->name, 0700);
	if (upper->dir_fd < 0)
		return upper->dir_fd;

	int r = log_rewrite(&upper->index, upper->dir_fd, upper->log_fd >= 0 ? REWRITE_DURABLE : 0,
			    &log);
	if (r < 0)
		return r;

	closep(&upper->log_fd);
	upper->log_fd = log.fd;
	upper->log_size = log.size;
	upper->log_count = log.record_count;
	upper->log_reserved = 0;
	upper->log_is_old = false;
	upper->commits++;
	return 0;
}

static int append(struct upper *upper, const struct buffer *frame)
{
	uint64_t end = upper->log_size + frame->size;

	if (end + LOG_RESERVE / 2 > upper->log_reserved &&
	    reserve_space(upper->log_fd, (off_t)end, LOG_RESERVE) != -ENOSPC)
		upper->log_reserved = end + LOG_RESERVE;

	int r = pwrite_all(upper->log_fd, frame->data, frame->size, upper->log_size);
	if (r == 0)
		upper->log_size = end;
	else if (ftruncate(upper->log_fd, (off_t)upper->log_size) < 0)
		upper->failure = r;
	return r;
}

static int commit(struct upper *upper)
{
	struct buffer *frame = &upper->frame;
	uint64_t start;

	if (!upper->writable && !upper->in_memory)
		return -EROFS;
	if (upper->index.steps.incomplete)
		upper->failure = -ENOMEM;
	if (upper->failure)
		return upper->failure;

	int r = log_end_frame(frame, 0);
	if (r == 0 && upper->writable && (upper->log_fd < 0 || upper->log_is_old))
		r = start_new_log(upper);
	start = upper->log_size;
	if (r == 0 && upper->writable)
		r = append(upper, frame);
	if (r < 0)
		return r;

	long count = index_apply_all(&upper->index, frame->data + LOG_FRAME_HEADER_SIZE,
				     frame->size - LOG_FRAME_HEADER_SIZE);
	if (count >= 0) {
		upper->log_count += (uint64_t)count;
		upper->commits++;
		return 0;
	}

	/* The index holds part of the frame, so stop. Take an invalid frame out of the log. */
	upper->index.steps.release = NULL;
	upper->failure = count == -ENOMEM ? -ENOMEM : -EIO;
	if (count != -ENOMEM && upper->writable && ftruncate(upper->log_fd, (off_t)start) < 0)
		return negative_errno();
	return upper->failure;
}

int upper_commit(struct upper *upper)
{
	int r = upper->frame.size > 0 || upper->frame.failed ? commit(upper) : 0;

	upper_discard_frame(upper);
	return r;
}

void upper_discard_frame(struct upper *upper)
{
	if (upper->frame.failed || upper->frame.capacity > LOG_RESERVE)
		buffer_clear(&upper->frame);
	buffer_truncate(&upper->frame, 0);
}

void upper_collect_garbage(struct upper *upper)
{
	const struct index *index = &upper->index;
	uint64_t needed = 2 * index->entries.count + index->originals.count + index->seen.count +
			  index->steps.image_count;

	index_free_unnamed(&upper->index);
	/* If compaction fails the old log stays. Reset the count, to wait as long again. */
	if (upper->writable && !upper->failure && !index->steps.incomplete &&
	    upper->log_count > 2 * needed + COMPACTION_SLACK && start_new_log(upper) < 0)
		upper->log_count = needed;
}

int upper_finish_writes(struct upper *upper)
{
	TABLE_FOREACH(struct inode, inode, &upper->index.inodes) {
		struct inode_record finished = inode->record;

		finished.flags &= ~(uint32_t)INODE_WRITING;
		if (finished.flags != inode->record.flags && inode->names)
			upper_put_inode(upper, &finished);
	}
	return upper_commit(upper);
}

static int sync_new_content(const struct upper *upper)
{
	_cleanup_(numbers_clear) struct numbers used = { 0 };

	int r = content_list(upper, true, &used);
	for (size_t i = 0; r == 0 && i < used.count; i++)
		if (used.items[i] >= upper->first_new_content) {
			_cleanup_close_ int fd = content_open(upper, used.items[i], O_RDONLY);

			r = fd < 0 ? fd : fsync(fd) < 0 ? negative_errno() : 0;
		}
	return r;
}

int upper_sync(struct upper *upper)
{
	if (upper->log_fd < 0)
		return 0;

	uint64_t next = upper->index.counters.next_content;
	int r = next - upper->first_new_content > SINGLE_FLUSHES_MAX
			? flush_file_system(upper->dir_fd)
			: sync_new_content(upper);
	if (r == 0 &&
	    (fsync(upper->log_fd) < 0 || fsync(upper->dir_fd) < 0 || fsync(upper->parent_fd) < 0))
		r = negative_errno();
	if (r == 0)
		upper->first_new_content = next;
	return r;
}

uint64_t upper_usage(const struct upper *upper)
{
	return upper->index.content_bytes + upper->index.steps.kept_bytes +
	       (uint64_t)NAME_USAGE * upper->index.entries.count;
}

static int fork_reads(const struct upper *upper, int parent_fd, const char *name)
{
	_cleanup_free_ char *copy = text_format("%s" READS_SUFFIX, name);
	_cleanup_buffer_ struct buffer reads = { 0 };

	int r = copy ? read_file_at(upper->parent_fd, upper->reads.name, SIZE_MAX, &reads)
		     : -ENOMEM;
	if (r < 0)
		return r == -ENOENT ? 0 : r;
	return write_file_at(parent_fd, copy, reads.data, reads.size, 0600, 0);
}

int upper_fork(struct upper *upper, const char *path, struct sbx_error *err)
{
	_cleanup_(numbers_clear) struct numbers used = { 0 };
	const char *name = path_basename(path);
	struct rewritten_log log;

	_cleanup_close_ int parent_fd = open_parent(path, err);
	if (parent_fd < 0)
		return parent_fd;
	if (mkdirat(parent_fd, name, 0700) < 0)
		return error_errno(err, -errno, "cannot create '%s'", path);

	_cleanup_close_ int fd = open_directory_at(parent_fd, name);
	int r = fd < 0 ? fd : content_list(upper, false, &used);
	for (size_t i = 0; r == 0 && i < used.count; i++) {
		struct content_name file = content_name(used.items[i]);

		if (linkat(upper->dir_fd, file.text, fd, file.text, 0) < 0)
			r = negative_errno();
	}
	if (r >= 0)
		r = fork_reads(upper, parent_fd, name);
	if (r >= 0)
		r = log_rewrite(&upper->index, fd, REWRITE_FORK, &log);
	if (r < 0) {
		subtree_remove(parent_fd, name, NULL);
		return error_errno(err, r, "cannot copy the workspace to '%s'", path);
	}
	close(log.fd);
	return 0;
}
