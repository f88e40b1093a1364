/* What a workspace starts from: a directory, a git revision or nothing, behind one interface. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "common/error.h"
#include "common/strv.h"
#include "fs/layer/blob.h"

struct base;

/* A base that invents inode numbers keeps them below this. New files are numbered above it. */
#define BASE_INO_LIMIT (UINT64_C(1) << 48)

/* Whether a live base's stat() gives @ino for the file that fstat() gave @status for. */
static inline bool base_ino_is_of(uint64_t ino, const struct stat *status)
{
	return (uint32_t)ino == (uint32_t)status->st_ino;
}

/*
 * A path is normalized and relative, "" for the root, and of any length. No symlink is followed: a
 * path that is missing, or leads through anything but directories, is -ENOENT. All return 0 or a
 * negative errno. Calls never overlap, but may come from different threads.
 */
struct base_ops {
	/*
	 * Fills mode, ino, nlink, uid, gid, size, blocks and the three times, the same in every
	 * process for the same version. A listing is followed by one call for each of its names, so
	 * the last directory is worth remembering.
	 */
	int (*stat)(struct base *base, const char *path, struct stat *ret);
	/* Adds every name but "." and ".." to @out, in any order. */
	int (*list)(struct base *base, const char *path, struct strv *out);
	/* A regular file's bytes, as many as stat() gave. A live base gives a descriptor. */
	int (*open)(struct base *base, const char *path, struct blob *ret);
	int (*read_link)(struct base *base, const char *path, char **ret);
	/* Appends the packed attributes of a regular file or a directory. NULL if none has any. */
	int (*read_xattrs)(struct base *base, const char *path, struct buffer *out);
	void (*free)(struct base *base);

	/* Only a live base, one that the host can edit, has these two. The others are frozen. */

	/* A descriptor by which to watch a directory, or a negative errno. */
	int (*open_directory)(struct base *base, const char *path);
	/* Forgets whatever it remembers, so that the next call sees the present state. */
	void (*refresh)(struct base *base);
};

/* The first member of an implementation's own struct. */
struct base {
	const struct base_ops *ops;
};

int base_open_directory(const char *path, struct base **ret, struct sbx_error *err);
int base_open_empty(struct base **ret, struct sbx_error *err);

static inline bool base_is_live(const struct base *base)
{
	return base->ops->refresh != NULL;
}

static inline void base_free(struct base *base)
{
	if (base)
		base->ops->free(base);
}

DEFINE_CLEANUP(struct base *, base_free)
