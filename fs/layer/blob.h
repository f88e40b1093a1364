/* The bytes of one file, open for reading: behind a descriptor, or in memory. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "common/buffer.h"

struct blob {
	int fd;	       /* -1 if the bytes are at @data */
	void *data;    /* from malloc(), or NULL if there are none */
	uint64_t size; /* when it was opened */
};

/* clang-format off */
#define BLOB_INIT { .fd = -1 }
/* clang-format on */

/*
 * Opens a regular file. A symlink is not followed (-ELOOP), and any other type is refused without
 * blocking (-EINVAL). @ret_status may be NULL.
 */
int blob_open(int dir_fd, const char *name, int flags, struct blob *ret, struct stat *ret_status);
/* Less than @size only at the end. */
ssize_t blob_read(const struct blob *blob, void *data, size_t size, uint64_t offset);
/* Appends all of it to @out. -E2BIG past @limit bytes. */
int blob_read_all(const struct blob *blob, size_t limit, struct buffer *out);
/* Writes all of it to the empty file @fd, by reflink where it can. */
int blob_copy(const struct blob *blob, int fd);
/* 1 if both hold the same bytes, 0 if not, or a negative errno. */
int blob_equal(const struct blob *a, const struct blob *b);
void blob_clear(struct blob *blob);

#define _cleanup_blob_ _cleanup_(blob_clear)
