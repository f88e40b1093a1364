/* Reading the host directory that an apply writes to, by path. Nothing here follows a symlink. */
#pragma once

#include "fs/change/content.h"
#include "fs/layer/directory_cursor.h"
#include "fs/layer/exact_names.h"

/* These return a descriptor or 0, or a negative errno. */

/* @path, or the directory that holds it, for lookups. -ENOENT if anything else is in the way. */
int host_open_directory(struct directory_cursor *cursor, const char *path);
int host_open_parent(struct directory_cursor *cursor, const char *path);
/* Adds the names in the directory @path to @out. */
int host_list(struct directory_cursor *cursor, const char *path, struct strv *out);
/* Fills a fresh @out with what any program would find at @path, of any type, and its @status. */
int content_on_host(int root_fd, const char *path, struct content *out, struct stat *status);

/*
 * Lookups by the exact name. On a disk that folds letter case, "readme" must not pass for the
 * "README" that is about to be removed, nor "TESTS" for a protected "tests".
 */
struct host_dir {
	int root_fd; /* borrowed, as is @cursor */
	struct directory_cursor *cursor;
	bool folds_names;
	struct name_cache name_cache;
};

struct host_dir host_dir_init(int root_fd, struct directory_cursor *cursor);
void host_dir_clear(struct host_dir *host);

#define _cleanup_host_dir_ _cleanup_(host_dir_clear)

/* A missing path is no failure: its mode is 0. */
int host_dir_stat(struct host_dir *host, const char *path, struct stat *ret);
int host_dir_content(struct host_dir *host, const char *path, struct content *out,
		     struct stat *status);
