/*
 * The versions of base files that the sandbox has read, each as the hashes of its lines. A command
 * may write from any of them, long after the host has replaced it. They are kept beside the upper
 * layer, so that reading leaves a workspace pristine. docs/workspace-format.md has the format.
 */
#pragma once

#include "fs/tree/internal.h"

enum read_flag {
	READ_DIGEST = 1 << 0,	 /* @digest is valid */
	READ_LINES = 1 << 1,	 /* the hashes of its lines follow */
	READ_HOST_EDIT = 1 << 2, /* it is younger than the sandbox */
	READ_APPLIED = 1 << 3,	 /* the sandbox wrote it, so no earlier version counts */
};

/* As it is on the disk. */
struct read_version {
	uint64_t path;	/* a hash */
	uint64_t stamp; /* by read_stamp() */
	uint64_t size;
	uint64_t digest; /* a hash of its bytes */
	uint32_t flags;
	uint32_t line_count;
};

struct read_item {
	struct read_version version;
	const uint32_t *lines;
};

/* Starts zeroed. */
struct reads {
	struct read_item *items; /* by path, and then oldest first */
	size_t count;
	struct buffer file;
	size_t valid_size; /* of @file: a crash may have cut the last version short */
};

/* Whether a base file with this @ctime has changed since the sandbox was made. */
static inline bool is_host_edit(const struct tree *tree, struct timespec ctime)
{
	return base_is_live(tree->base) &&
	       time_compare(ctime, tree->upper->index.counters.born) > 0;
}

uint64_t read_stamp(const struct version *file);
/* Appends a uint32_t to @out for each piece of @text between any of the @separators. */
void hash_pieces(const struct buffer *text, const char *separators, struct buffer *out);

/* Notes a regular @file as a version of @path, unless it has been. @flags is 0 or READ_APPLIED. */
int reads_note(struct tree *tree, const char *path, const struct version *file,
	       const struct blob *bytes, unsigned flags);
/* Hashing takes longer than the rest of a read, so it may be left to this, after the reply. */
void reads_finish(struct tree *tree);

int reads_load(const struct tree *tree, struct reads *out);
/* The versions of @path that count, oldest first. Returns their number. */
size_t reads_of_path(const struct reads *reads, const char *path, const struct read_item **ret);
void reads_clear(struct reads *reads);

/* ancestor.c: sets original_unread for each candidate whose host edit the sandbox would undo. */
int candidates_check_host_edits(struct tree *tree, struct candidates *candidates);
