/*
 * Finding many paths in their sorted order. A cursor remembers the last directory, so a path below
 * that costs only the components that are new. The tree must not be written between its lookups.
 */
#pragma once

#include "fs/tree/tree.h"

struct path_info;
struct tree_cursor;

/* Takes a fresh look at the base, which its lookups then do not. 0 or -ENOMEM. */
int tree_cursor_new(struct tree *tree, struct tree_cursor **ret);
void tree_cursor_free(struct tree_cursor *cursor);
DEFINE_CLEANUP(struct tree_cursor *, tree_cursor_free)

/* As tree_find() and info_stat_path(). */
int tree_cursor_find(struct tree_cursor *cursor, enum tree_side side, const char *path,
		     struct version *ret);
int tree_cursor_stat(struct tree_cursor *cursor, const char *path, struct path_info *out);
