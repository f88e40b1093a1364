/*
 * The merged tree: a base, the upper layer over it, and the rules. This is the interface by path,
 * for work without a mount. node.h is the one that FUSE uses, and internal.h explains the design.
 *
 * Paths are normalized and relative to the root, which is "". No symlink is followed: a path
 * through one is missing. Functions without @err return 0 or a negative errno. Only one thread at
 * a time may use a tree.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <time.h>

#include "common/strv.h"
#include "fs/layer/base.h"
#include "fs/tree/rules.h"

struct tree;

struct tree_options {
	const char *upper_path;	   /* absolute; created at the first change */
	bool writable;		   /* the caller sees to it that there is one writer at a time */
	struct timespec born;	   /* a base file that changed after this is a host edit */
	const int64_t *checkpoint; /* for a reader: the one to show, or NULL; -ENOENT if missing */
};

/* Takes @base and @rules, even on failure. A reader sees the names as they were at this call. */
int tree_open(struct base *base, struct rules *rules, const struct tree_options *options,
	      struct tree **ret, struct sbx_error *err);
void tree_free(struct tree *tree);
DEFINE_CLEANUP(struct tree *, tree_free)

/* One system call. True if the upper layer @name was never written, so that nothing has changed. */
bool tree_is_pristine(int dir_fd, const char *name);

const struct rules *tree_rules(const struct tree *tree);

/* Reading */

enum tree_side {
	TREE_MERGED, /* what a command sees */
	TREE_BASE,   /* the base as it is now, whatever the rules hide */
};

/* One version of one path. */
struct version {
	mode_t mode; /* 0 if there is no such file */
	uint64_t size;
	struct timespec mtime;
	struct timespec ctime;

	/* Where tree_open_version() finds the bytes. */
	uint64_t content;
	char *base_path;
	char *target;
	struct tree *tree; /* NULL unless they are in another sandbox's tree */
};

/* Sets or clears the executable bits, for all who may read. */
static inline mode_t mode_with_executable(mode_t mode, bool executable)
{
	return executable ? mode | S_IXUSR | (mode & 0044) >> 2 : mode & ~(mode_t)0111;
}

void version_clear(struct version *version);

/* A missing path is no failure: its mode is 0. */
int tree_find(struct tree *tree, enum tree_side side, const char *path, struct version *ret);
/* Adds the names in a directory to @out, in no order. */
int tree_list(struct tree *tree, enum tree_side side, const char *path, struct strv *out);

/*
 * The bytes of a regular file, or the target of a symlink. -ESTALE if they are no longer to be had:
 * the host has changed the base file that held them, or a running command has removed the file.
 */
int tree_open_version(struct tree *tree, const struct version *version, struct blob *ret);

/* Changes */

/*
 * A path that the sandbox touched. Its two versions may be equal, and either may be absent, a
 * directory (one that was made, removed or given another mode), a FIFO or a socket. What the
 * sandbox renamed, and the host removed before it was copied, is present as a file that cannot be
 * opened.
 */
struct candidate {
	char *path;
	struct version present;
	struct version original; /* for a live base, with the size and times that it had there */
	/* The original was not copied, and the host has changed or removed it since. */
	bool original_lost;
	/* The original was a host edit, which the sandbox removed or did not build on. */
	bool original_unread;
	/* Its path or its base path is in a git directory, so it is never a change. */
	bool in_git;
	/* The base path that the present file was renamed or linked from, or NULL. */
	char *moved_from;
};

struct candidates {
	struct candidate *items; /* sorted by the bytes of their paths */
	size_t count;
};

/*
 * Every path that may differ from its original, except hidden ones and mount points. The cost grows
 * with the number of such paths, not with the base. All files in a renamed directory count.
 */
int tree_candidates(struct tree *tree, struct candidates *ret, struct sbx_error *err);
void candidates_clear(struct candidates *candidates);

/* Catching up: the copies that a rename, link or removal leaves for later, to stay quick. */

/* A number that grows with each operation that leaves any. */
uint64_t tree_backlog_mark(const struct tree *tree);
/* Whether all that was left up to @mark has been done. */
bool tree_has_caught_up(const struct tree *tree, uint64_t mark);

/* Called between files. It may let others use the tree, and returns false if that was closed. */
typedef bool tree_yield_fn(void *data);
/*
 * Copies what was renamed or linked, up to 1 GiB, and then the originals of what was removed, up to
 * 256 MiB in 10,000 files. What fails, as on a full disk, is tried again once an operation has left
 * more, or by the next writer. @yield may be NULL.
 */
void tree_catch_up(struct tree *tree, tree_yield_fn *yield, void *data);

/* Writing: for a writer, inside server_edit() if it is served. These do not ask the rules. */

/*
 * Copies what renamed files and directories still borrow from the base. Call it before writing to
 * the base, and before tree_candidates() if the versions are to be read after that.
 */
int tree_copy_moved(struct tree *tree, struct sbx_error *err);

enum tree_drop_flags {
	/* The base's version was applied from this sandbox, so it is not an unread host edit. */
	TREE_DROP_APPLIED = 1 << 0,
	/* It was merged into the base's, so only the difference between them is a host edit. */
	TREE_DROP_MERGED = 1 << 1,
};

/*
 * Forgets the sandbox's version of @path and its original, so that the base's shows. Removed
 * parents come back, and new parents that are left empty go. A directory that still holds changes
 * stays, unless the base has a file there. -ENOTDIR if the sandbox has a file where the base has a
 * parent of @path; dropping in the order of tree_candidates() avoids that.
 */
int tree_drop(struct tree *tree, const char *path, unsigned flags, struct sbx_error *err);

/*
 * Makes @path a regular file or symlink with @bytes, or with @mode 0 removes it, as a command
 * would: its original is kept. Parents are made, and whatever is in the way is removed. A
 * directory's @mode, without @bytes, makes that directory or sets its mode.
 */
int tree_put(struct tree *tree, const char *path, mode_t mode, const struct blob *bytes,
	     struct sbx_error *err);
int tree_set_mtime(struct tree *tree, const char *path, struct timespec mtime,
		   struct sbx_error *err);

/*
 * Replaces the original of a candidate; @mode 0 makes it absent. If that equals the present
 * version, the path stops being a change, even though a frozen base does not have that version.
 */
int tree_set_original(struct tree *tree, const char *path, mode_t mode, const struct blob *bytes,
		      struct sbx_error *err);

/*
 * Makes a new upper layer at @upper_path with the same files and originals. Content is shared by
 * hard links until either side writes. For a part of the changes, drop the rest from the fork.
 */
int tree_fork(struct tree *tree, const char *upper_path, struct sbx_error *err);

/* Puts the writes so far on the disk. Unsynced ones survive a crash, but not a power cut. */
int tree_sync(struct tree *tree, struct sbx_error *err);
