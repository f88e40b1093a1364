/* Reading the small files of a repository, which may hold hostile symlinks and FIFOs. */
#pragma once

#include <sys/types.h>

#include "common/buffer.h"

enum {
	GIT_FILE_MAX = 16 << 20,
};

enum git_file_links {
	GIT_FILE_FOLLOW,
	/* For what a sandbox will see: a symlink in a repository must not fetch a secret for it. */
	GIT_FILE_NO_LINKS,
};

/*
 * Opens @name in @directory (NULL: @name is a path), without ever waiting on a FIFO. Returns a
 * descriptor, -ENOENT if no regular file is there, or another negative errno.
 */
int git_file_open(const char *directory, const char *name, enum git_file_links links);

/* Appends such a file to @out, which then holds a string. 1, 0 if there is none, or -errno. */
int git_file_read(const char *directory, const char *name, enum git_file_links links,
		  struct buffer *out);

/* The same for a file of one line: *@ret is that line without its end, or NULL. 0 or -errno. */
int git_file_read_line(const char *directory, const char *name, char **ret);

/* @path, which if it is relative counts from @directory. Normalized; NULL without memory. */
char *git_path_from(const char *directory, const char *path);

/* The same with symlinks resolved, or NULL with errno set. */
char *git_real_path_from(const char *directory, const char *path);

/* The S_IFMT bits of @name in @directory, or 0 if nothing is there. */
mode_t git_file_type(const char *directory, const char *name, enum git_file_links links);
