/* What the files of sbx-mounter share. */
#pragma once

#include <fuse.h>
#include <stdbool.h>

/* The private data of the file system. */
struct forwarding {
	int root_fd;	/* the keeper's mount */
	bool read_only; /* and then every .git is left out */
};

/* forward.c */

extern const struct fuse_operations forward_operations;

/* Opens @path, as libfuse gives it, to read. -ENXIO unless it is a regular file or a directory. */
int forward_open_readable(const char *path);

/* system_SYSTEM.c */

extern const char mounter_options[];

void mounter_add_system_operations(struct fuse_operations *operations);
/* renameat() with the @flags of a FUSE request. 0 or a negative errno. */
int mounter_rename(int from_fd, const char *from, int to_fd, const char *to, unsigned flags);
/* Leaves the process the workspace and nothing else. Call it before there are threads. */
int mounter_confine(const struct forwarding *forwarding);
