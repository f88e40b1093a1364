/* What a checkout does to a blob: line ends, $Id$ and LFS. No filter program ever runs. */
#pragma once

#include "fs/git/attributes.h"
#include "fs/git/module.h"

enum conversion_flags {
	CONVERT_CRLF = 1 << 0,
	CONVERT_ONLY_TEXT = 1 << 1, /* leave the line ends of what is binary or has a CR */
	CONVERT_IDENT = 1 << 2,
	CONVERT_LFS = 1 << 3,
};

/* The conversions of a regular file. With none, the file is the blob. */
unsigned conversion_for(const struct attributes *attributes,
			const struct checkout_settings *checkout);

/* Appends the blob with the id @id to @out, with its line ends and $Id$. 0 or -ENOMEM. */
int convert_text(unsigned conversion, const char *id, const char *data, size_t size,
		 struct buffer *out);

enum {
	LFS_POINTER_MAX_SIZE = 1024,
	LFS_ID_SIZE = 64,
};

struct lfs_pointer {
	char id[LFS_ID_SIZE + 1]; /* hex digits alone */
	uint64_t size;
};

bool lfs_pointer_parse(const char *data, size_t size, struct lfs_pointer *ret);
