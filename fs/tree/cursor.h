/*
 * The tree's cursor: the way from the root to the path that was last looked up, with what each step
 * found in memory. The next lookup starts at the last step that it shares, so a run of nearby paths
 * costs the same at any depth, but for copying their bytes.
 *
 * Nothing in it comes from the base. A change to a step cuts the way off just above that step.
 */
#pragma once

#include "fs/tree/internal.h"

/* It follows the changes of @index from then on. NULL without memory. */
struct cursor *cursor_new(struct index *index);
/* Call while the nodes and the index exist. */
void cursor_free(struct cursor *cursor);

/* The next three move to a step: here the last that @path shares. Returns the rest of @path. */
const char *cursor_go_to_path(struct cursor *cursor, const char *path);
/* @entry must have a @cursor_depth, or be NULL for the root. */
void cursor_go_to_entry(struct cursor *cursor, const struct entry *entry);
/* @node must have NODE_ON_CURSOR. */
void cursor_go_to_node(struct cursor *cursor, const struct node *node);

/* Fills the zeroed @out for the present step. */
void cursor_read(const struct cursor *cursor, struct path_info *out);
/* The deepest name down to it that the upper layer has, or NULL, and the size of its path. */
const struct entry *cursor_last_entry(const struct cursor *cursor, size_t *ret_size);
/*
 * Adds a step to @info, a child of the present one, in place of those below that. @entry is the
 * upper layer's for that name, and @node is its node if that has no inode; either may be NULL.
 * Returns false without memory.
 */
bool cursor_add_step(struct cursor *cursor, const struct path_info *info, struct entry *entry,
		     struct node *node);
/* Call before @node is freed or made stale, or gets another parent or inode. */
void cursor_forget_node(struct cursor *cursor, const struct node *node);

/*
 * The size of the deepest parent of @path that has an original by its hash, or 0. The last such
 * path is remembered apart from the steps, since it is a path in the base.
 */
size_t cursor_parent_with_original(const struct tree *tree, const char *path);
