/* A file or symlink, open for reading, whether it comes from a tree, a base or a journal. */
#pragma once

#include "fs/git/module.h"
#include "fs/tree/tree.h"

enum {
	/* The largest file that is diffed or merged, since both happen in memory. */
	CONTENT_LOAD_LIMIT = 512 << 20,
};

struct content {
	mode_t mode;	   /* 0 if nothing is there */
	struct blob bytes; /* of a regular file, or the target of a symlink */
};

/* clang-format off */
#define CONTENT_INIT { .bytes = BLOB_INIT }
/* clang-format on */

/* Changes are made of these alone. A directory, FIFO or socket counts as no file. */
static inline bool mode_is_file(mode_t mode)
{
	return S_ISREG(mode) || S_ISLNK(mode);
}

/* The part of a mode that a change is about: the type, and whether a regular file is executable. */
static inline mode_t mode_tracked_bits(mode_t mode)
{
	return (mode & S_IFMT) | (S_ISREG(mode) ? mode & S_IXUSR : 0);
}

/*
 * Each fills a fresh @out, with a mode of 0 for what is no file, and returns 0 or a negative errno.
 * None follows a symlink.
 */
int content_of_version(struct tree *tree, const struct version *version, struct content *out);
int content_in_tree(struct tree *tree, enum tree_side side, const char *path, struct content *out);
int content_in_base(struct base *base, const char *path, struct content *out);
int content_of_bytes(const struct file_version *version, struct content *out);

/* The mode of whatever is at @path, of any type. It is 0 if nothing is there, or on failure. */
int mode_in_tree(struct tree *tree, enum tree_side side, const char *path, mode_t *ret);

/* Replaces the bytes of @content with the allocated @data, which it will free. */
void content_take_bytes(struct content *content, char *data, size_t size);

/* 1 if both have the same mode_tracked_bits() and bytes, 0 if not, or a negative errno. */
int content_same(const struct content *a, const struct content *b);

/* Reads the bytes into memory, where they stay until @content is cleared. -E2BIG past the limit. */
int content_load(struct content *content, struct file_version *ret);

void content_clear(struct content *content);

#define _cleanup_content_ _cleanup_(content_clear)
