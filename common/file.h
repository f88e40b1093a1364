/* Whole reads, whole writes and whole trees. All return 0 or more, or a negative errno. */
#pragma once

#include <dirent.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/buffer.h"
#include "common/error.h"
#include "common/strv.h"

int write_all(int fd, const void *data, size_t size);
int pwrite_all(int fd, const void *data, size_t size, uint64_t offset);
/* A file without a name that holds @data, to be read from its start. */
int open_file_holding(const void *data, size_t size);
/* These return less than @size only at the end of the file. */
ssize_t read_full(int fd, void *data, size_t size);
ssize_t pread_full(int fd, void *data, size_t size, uint64_t offset);

/* Append the rest of a file to @out. -E2BIG past @limit bytes. */
int read_all(int fd, size_t limit, struct buffer *out);
int read_file_at(int dir_fd, const char *path, size_t limit, struct buffer *out);

enum write_file_flags {
	WRITE_FILE_SYNC = 1 << 0, /* on the disk before it has its name */
};

/* Replaces @name in one step, through a temporary file beside it. */
int write_file_at(int dir_fd, const char *name, const void *data, size_t size, mode_t mode,
		  unsigned flags);

/* The target of a symlink, of any length. */
int read_link_at(int dir_fd, const char *name, char **ret);

/* Opens the directory @name, which must not be a symlink, for reading. */
int open_directory_at(int dir_fd, const char *name);
/* The same, creating it first if it is missing. */
int ensure_directory_at(int dir_fd, const char *name, mode_t mode);
/* `mkdir -p` of a trusted path. */
int make_directories(const char *path, mode_t mode);

/* A listing of @name ("." for @dir_fd itself), which must not be a symlink. */
int open_listing_at(int dir_fd, const char *name, DIR **ret);
/* The next entry but "." and "..": 1 with *@ret set, or 0 at the end. */
int listing_next(DIR *listing, struct dirent **ret);
/* Appends all of those names to @out. */
int list_names_at(int dir_fd, const char *name, struct strv *out);

/* Copies all of @from into the empty file @to: by reflink where it can, and keeping holes. */
int copy_contents(int from, int to);
/* copy_range() for where the kernel cannot do it. */
ssize_t copy_through_memory(int from, int to, off_t offset, size_t size);
