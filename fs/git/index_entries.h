/* The entries of a git index file in memory, as gitformat-index(5) lays them out. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/buffer.h"

enum {
	INDEX_SIZE_MAX = 1 << 30,
};

/* Returns 0, a negative errno, or 1 to have git take the file at @path for unchanged. */
typedef int index_visitor(void *userdata, const char *path, uint32_t mode);

/*
 * Visits each entry, and marks those that @visit asks for as assume-unchanged, which keeps the
 * file's size. The checksum is then made anew by the git module, unless @is_shared: a split index
 * names its shared half by it. Returns how many were marked, -EBADMSG, or another error.
 */
int index_entries_visit(struct buffer *index, bool is_shared, index_visitor *visit, void *userdata);
