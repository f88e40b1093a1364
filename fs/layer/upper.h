/*
 * The upper layer: a log of records, and content files named by number, in one directory. A change
 * is a frame of records, which is written first and then applied to the index, so memory never runs
 * ahead of the log. docs/workspace-format.md describes the files.
 */
#pragma once

#include "common/error.h"
#include "fs/layer/blob.h"
#include "fs/layer/index.h"

#define UPPER_LOG "log"

struct upper {
	struct index index; /* changed through upper_commit() */
	bool writable;
	int failure;	    /* once the index and the log differ, what every change returns */
	int parent_fd;	    /* the directory that holds the layer */
	char *name;	    /* and its name there */
	int dir_fd;	    /* -1 until it exists */
	int log_fd;	    /* a writer's, -1 until it exists */
	uint64_t log_size;  /* up to the end of the last whole frame */
	uint64_t log_room;  /* up to where blocks have been set aside */
	uint64_t log_count; /* of records */
	uint64_t first_new_content;
	uint64_t commits;
	uint64_t synced_commits; /* one more than those that are known to be on the disk */
	struct buffer frame;
};

/* A missing layer is an empty one, born at @born. A writer also clears up after a crash. */
int upper_open(const char *path, bool writable, struct timespec born, struct upper **ret,
	       struct sbx_error *err);
void upper_free(struct upper *upper);
DEFINE_CLEANUP(struct upper *, upper_free)

/* These gather the next frame. A failure shows in upper_commit(). */
void upper_put_inode(struct upper *upper, const struct inode_record *inode);
/* An @inode of 0 removes the name. */
void upper_put_name(struct upper *upper, const struct inode *directory, const char *name,
		    uint64_t inode, struct timespec time);
void upper_put_original(struct upper *upper, const struct original_record *original);
void upper_drop_original(struct upper *upper, const char *path);
void upper_put_seen(struct upper *upper, const char *path, struct timespec ctime);

/* Makes the gathered change, all of it or none. Originals that it replaces are freed at once. */
int upper_commit(struct upper *upper);
void upper_abandon(struct upper *upper);

static inline uint64_t upper_new_id(struct upper *upper)
{
	return upper->index.counters.next_inode++;
}

/* Between operations: frees what has no name left, and rewrites a log that is mostly history. */
void upper_tidy(struct upper *upper);
/* Records the size and times of every file that was being written. */
int upper_settle(struct upper *upper);
/* Waits until the log, and the content made since the layer was opened, are on the disk. */
int upper_sync(struct upper *upper);
/* Makes a layer at @path that is like this one, and shares its content files. */
int upper_fork(struct upper *upper, const char *path, struct sbx_error *err);

/* What the sandbox's own files and names count as, in bytes. */
uint64_t upper_usage(const struct upper *upper);

struct rewritten_log {
	int fd;
	uint64_t size;
	uint64_t record_count;
};

/* Replaces the log in @dir_fd in one step. With @durable it is on the disk before that. */
int log_rewrite(const struct index *index, int dir_fd, bool durable, struct rewritten_log *ret);

/*
 * Content files. One that no committed record refers to is for the caller to remove; the others are
 * removed when their last record goes.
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
/* Calls @each for every content file in use. */
int content_for_each(const struct upper *upper, int (*each)(void *data, uint64_t content),
		     void *data);
/* Removes the files that a crash left behind. */
int content_sweep(struct upper *upper);
