/* Opening paths below a directory, with no way out of it, even while others change the tree. */
#pragma once

#include <sys/types.h>

/* As open() from @root_fd, following no symlink at all. A descriptor or a negative errno. */
int open_beneath(int root_fd, const char *path, int flags);

enum walk_flags {
	WALK_MAKE_PARENTS = 1 << 0,
};

/*
 * Resolves @path from @root_fd, following symlinks that stay inside, and gives the last directory
 * and a name in it ("." for the directory itself). The name need not exist; open it with
 * O_NOFOLLOW. If @root_path is not NULL, absolute paths and targets below it count as inside.
 * @ret_path, which may be NULL, gets the resolved path from the root. A way out is -EXDEV.
 */
int walk_beneath(int root_fd, const char *root_path, const char *path, unsigned flags,
		 int *ret_dir_fd, char **ret_name, char **ret_path);

/* A directory that stands in for the one at @path, as if it were mounted there. */
struct graft {
	const char *path; /* normalized, from the root */
	int fd;
};

/* The same through a tree with @grafts, which end with a NULL path. */
int walk_grafted(int root_fd, const char *root_path, const struct graft *grafts, const char *path,
		 unsigned flags, int *ret_dir_fd, char **ret_name, char **ret_path);
