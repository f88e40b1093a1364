/*
 * The upper layer: one directory with a log of records, and content files named by number. An
 * operation is one frame of records, which is written first and then applied to the index, so
 * memory never runs ahead of the log. docs/workspace-format.md describes the files.
 */
#pragma once

#include "common/error.h"
#include "common/numbers.h"
#include "fs/layer/blob.h"
#include "fs/layer/index.h"

#define UPPER_LOG "log"
#define READS_SUFFIX ".reads"

/* The copies that renames and removals have left for later. */
struct backlog {
	uint64_t added;	      /* counts the operations that have left any */
	uint64_t cleared;     /* what @added was when the last complete catch-up began */
	unsigned quick_saves; /* removed files that were saved at once, since then */
};

/* The file beside the layer that lists what was read. fs/tree/reads.c writes it. */
struct read_list {
	char *name;
	int fd; /* -1 until the first read */
	uint64_t size;
	struct hash_table noted; /* of bare links, one for each version in it */
};

struct upper {
	struct index index; /* updated by upper_commit() */
	bool writable;
	bool in_memory;		    /* a reader's commits go to its index alone */
	int failure;		    /* set once index and log differ; every commit returns it */
	int parent_fd;		    /* the directory that holds the layer */
	char *name;		    /* and its name there */
	int dir_fd;		    /* -1 until it exists */
	int log_fd;		    /* a writer's, -1 until it exists */
	uint64_t log_size;	    /* up to the end of the last whole frame */
	uint64_t log_reserved;	    /* up to where blocks have been set aside */
	uint64_t log_count;	    /* of records */
	uint64_t first_new_content; /* content from this number on is newer than upper_sync() */
	uint64_t commits;	    /* counts the frames and rewrites since it was opened */
	uint64_t synced_commits;    /* @commits at the last node_sync(), plus 1; 0 before it */
	bool log_is_old; /* of an earlier version: rewritten before the first new frame */
	struct buffer frame;
	struct backlog backlog;
	struct read_list reads;
};

/* A missing layer is an empty one, born at @born. A writer also clears up after a crash. */
int upper_open(const char *path, bool writable, struct timespec born, struct upper **ret,
	       struct sbx_error *err);
void upper_free(struct upper *upper);
DEFINE_CLEANUP(struct upper *, upper_free)

/* These add a record to the next frame. upper_commit() reports a failure. */
void upper_put(struct upper *upper, const struct record *record);
void upper_put_inode(struct upper *upper, const struct inode_record *inode);
/* An @inode of 0 removes the name. */
void upper_put_name(struct upper *upper, const struct inode *directory, const char *name,
		    uint64_t inode, struct timespec time);
void upper_put_original(struct upper *upper, const struct original_record *original);
void upper_drop_original(struct upper *upper, const char *path);
void upper_put_xattrs(struct upper *upper, const struct inode *inode, struct xattrs set);
void upper_put_seen(struct upper *upper, const char *path, struct timespec ctime);
/* All that differs from @past, except deliveries. */
void upper_put_past(struct upper *upper, const struct past *past);

/* Writes and applies the frame, all or nothing. Pointers to originals it replaces go bad. */
int upper_commit(struct upper *upper);
void upper_discard_frame(struct upper *upper);

static inline uint64_t upper_new_id(struct upper *upper)
{
	return upper->index.counters.next_inode++;
}

/* Between operations: frees inodes without a name, and compacts a mostly obsolete log. */
void upper_collect_garbage(struct upper *upper);
/* Records the size and times of every INODE_WRITING file, and clears that flag. */
int upper_finish_writes(struct upper *upper);
/* Waits until the log, and the content made since the last call, are on the disk. */
int upper_sync(struct upper *upper);
/* Makes a layer at @path that is like this one, and shares its content files. */
int upper_fork(struct upper *upper, const char *path, struct sbx_error *err);

/* What the sandbox's own files, names and checkpoints count as towards the disk limit, in bytes. */
uint64_t upper_usage(const struct upper *upper);

struct rewritten_log {
	int fd;
	uint64_t size;
	uint64_t record_count;
};

enum rewrite_flag {
	REWRITE_DURABLE = 1 << 0, /* sync it first */
	REWRITE_FORK = 1 << 1,	  /* no history: the present is its checkpoint 0 */
};

/* Replaces the log in @dir_fd by the shortest one for @index. */
int log_rewrite(const struct index *index, int dir_fd, unsigned flags, struct rewritten_log *ret);

/*
 * Content files. The caller removes one that no committed record refers to. The others are removed
 * along with the last record that refers to them.
 */

struct content_name {
	char text[17];
};

struct content_name content_name(uint64_t content);
/* These two return a descriptor, or a negative errno. */
int content_create(struct upper *upper, uint64_t *ret_content);
int content_open(const struct upper *upper, uint64_t content, int flags);
/* As blob_open(). The number 0 gives no bytes, and no status. */
int content_open_blob(const struct upper *upper, uint64_t content, int flags, struct blob *ret,
		      struct stat *ret_status);
/* A second number for the same bytes. Whoever would write to either must copy it first. */
int content_share(struct upper *upper, uint64_t content, uint64_t *ret_content);
void content_remove(const struct upper *upper, uint64_t content);
/* Adds the number of every content file in use to @out. */
int content_list(const struct upper *upper, bool with_history, struct numbers *out);
/* Removes the content files that no record refers to, which a crash can leave behind. */
int content_remove_unused(struct upper *upper);
