/* The records of the upper layer's log, and their bytes. See docs/workspace-format.md. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "common/buffer.h"
#include "common/clock.h"
#include "fs/layer/xattrs.h"

enum inode_flag {
	INODE_BORROWED = 1 << 0,  /* a file whose bytes are still at @base_path */
	INODE_INHERITED = 1 << 1, /* a directory that exists because the base has it */
	INODE_OWN_MODE = 1 << 2,  /* else the two kinds above take mode and owner from the base */
	INODE_WRITING = 1 << 3,	  /* size and mtime are those of the content file */
	INODE_UNREAD = 1 << 4,	  /* copied from a host edit that nothing has read */
	INODE_UNCHARGED = 1 << 5, /* copied for a rename or link: not counted until written */
	INODE_FOLLOWS = 1 << 6,	  /* renamed or linked, and too large to be copied for that */
	INODE_LEFT_OUT = 1 << 7,  /* in an image: the checkpoint lacks its bytes */
	INODE_FLAGS = (1 << 8) - 1,
};

/* In records a string is never NULL: "" stands for none. */
struct inode_record {
	uint64_t id;
	uint64_t ino;
	uint64_t size;
	uint64_t content; /* the number of its content file; 0 for none */
	uint32_t flags;
	uint32_t mode;
	uint32_t uid;
	uint32_t gid;
	struct timespec atime;
	struct timespec mtime;
	struct timespec ctime;
	/* Where in the base a file came from, or which base directory a renamed one shows. */
	const char *base_path;
	const char *target; /* a symlink's */
};

struct name_record {
	uint64_t directory;
	uint64_t inode; /* 0 removes the name */
	const char *name;
	struct timespec time; /* zero leaves the times of both inodes alone */
};

enum original_flag {
	ORIGINAL_COVERED = 1 << 0, /* the base's entry no longer shows in its directory */
	ORIGINAL_MOVED = 1 << 1,   /* a directory that shows elsewhere, since @ctime */
	ORIGINAL_SAVED = 1 << 2,   /* @content or @target has its bytes */
	ORIGINAL_UNREAD = 1 << 3,  /* a host edit that was destroyed unread */
	ORIGINAL_REMOVED = 1 << 4, /* the file was deleted, and not just renamed */
	ORIGINAL_SKIPPED = 1 << 5, /* part of a removal that was too large to be saved */
	ORIGINAL_FLAGS = (1 << 6) - 1,
};

/* What the base had at @path when the sandbox first changed it. */
struct original_record {
	uint64_t size;
	uint64_t content;
	uint32_t flags;
	uint32_t mode; /* 0 for nothing */
	struct timespec mtime;
	struct timespec ctime;
	const char *path;
	const char *target;
};

struct xattrs_record {
	uint64_t inode;
	struct xattrs set;
};

struct start_record {
	struct timespec born;
	uint64_t next_inode;
	uint64_t next_content;
};

enum mark_kind {
	MARK_MANUAL,
	MARK_AUTOMATIC,
	MARK_INSTANT,
};

/* A checkpoint. */
struct mark_record {
	uint64_t number;
	uint64_t at_ms;
	uint64_t files;
	uint64_t next_content; /* a content file with a lower number may be part of it */
	uint32_t kind;
	const char *label;
};

/* What the records that follow are. Only a rewritten log has the last two. */
enum section {
	SECTION_CHANGES,
	SECTION_PRESENT, /* the state, which is no step's work */
	SECTION_PAST,	 /* images, and the marks between them */
};

struct section_record {
	uint32_t section;
	uint64_t next_checkpoint;
};

struct left_out_record {
	uint64_t inode;
	uint64_t content;
	const char *path;
};

/* These numbers are on the disk. */
enum record_type {
	RECORD_START = 1,
	RECORD_INODE = 2,
	RECORD_NAME = 3,
	RECORD_ORIGINAL = 4,
	RECORD_NO_ORIGINAL = 5, /* of @original, only the path */
	RECORD_SEEN = 6,	/* of @original, the path and the ctime */
	RECORD_XATTRS = 7,
	RECORD_NO_XATTRS = 8, /* of @xattrs, only the inode */
	RECORD_NO_INODE = 9,  /* an image; of @inode, only the id */
	RECORD_SECTION = 10,
	RECORD_MARK = 11,
	RECORD_NO_MARK = 12, /* of @mark, only the number */
	RECORD_PROGRAM = 13,
	RECORD_LEFT_OUT = 14,
	RECORD_DELIVERED_OVER = 15, /* @original: what the host had before an apply or undo */
	RECORD_DELIVERED = 16,	    /* @original: what that brought */
};

struct record {
	enum record_type type;
	union {
		struct start_record start;
		struct inode_record inode;
		struct name_record name;
		struct original_record original;
		struct xattrs_record xattrs;
		struct section_record section;
		struct mark_record mark;
		struct left_out_record left_out;
		const char *program;
	};
};

/* If memory runs out it sets @out->failed. */
void record_encode(const struct record *record, struct buffer *out);

/*
 * Decodes one record at *@at and advances it. The record's strings point into those bytes. -EBADMSG
 * unless it is complete, and valid as far as can be told without the index.
 */
int record_decode(const char **at, const char *end, struct record *ret);
