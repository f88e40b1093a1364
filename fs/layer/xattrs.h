/* The user.* extended attributes of one file, packed as the log has them. */
#pragma once

#include <stdbool.h>

#include "common/buffer.h"

#define XATTR_PREFIX "user."

/* Each is its name, a NUL, the value's size in two bytes, little-endian, and the value. */
struct xattrs {
	const char *data;
	size_t size;
};

struct xattr {
	const char *name;
	const char *value;
	size_t size;
};

/* Takes the first one off @rest. False at the end, or if it is incomplete. */
bool xattrs_next(struct xattrs *rest, struct xattr *ret);
/* -ENOSPC if the value is too large to be packed. */
int xattrs_append(struct buffer *out, struct xattr xattr);

/* xattrs_SYSTEM.c: appends those of an open file of the host. */
int xattrs_read(int fd, struct buffer *out);
