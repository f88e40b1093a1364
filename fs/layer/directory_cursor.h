/*
 * Opening many paths below one host directory, at a cost that does not grow with their depth.
 *
 * The kernel walks a short path from the root. For a longer one the cursor holds one descriptor
 * near the last path, and moves it up and down. The host could move that directory, even out of the
 * root, so each directory above it has a watch, and after any move the cursor starts again at the
 * root. Where nothing can be watched, it stays there.
 */
#pragma once

#include "common/cleanup.h"

struct directory_cursor;

/* Borrows @root_fd. NULL without memory. */
struct directory_cursor *directory_cursor_new(int root_fd);
void directory_cursor_free(struct directory_cursor *cursor);
DEFINE_CLEANUP(struct directory_cursor *, directory_cursor_free)

/* As open_beneath() from the root, for a normalized @path. */
int directory_cursor_open(struct directory_cursor *cursor, const char *path, int flags);
