/* What the files of fs/tree need to make renamed and removed files the sandbox's own. */
#pragma once

#include "fs/tree/internal.h"

/* Notes that the present operation leaves something to tree_catch_up(). */
static inline void backlog_add(struct tree *tree)
{
	tree->upper->backlog.added++;
}

/* copy_up.c: gives the node an inode, and a copy that does not count towards the disk limit. */
int node_make_own(struct tree *tree, struct node *node);

/*
 * copy_moved.c: turns the rename of a directory into a rename of each thing in it, so that none
 * depends on its parent's base path. It copies no regular file, and never unlocks the tree.
 */
int tree_split_moved_directory(struct tree *tree, const char *path);

/* original.c: call before a removal's frame. Saves the base's file now, or has it saved later. */
void original_prepare_removal(struct tree *tree, const struct path_info *info);

/* edit.c: the node at @path, with a reference. */
int tree_lookup_path(struct tree *tree, const char *path, struct node **ret);

/* catch_up.c: tree_split_moved_directory() for every renamed directory. */
void tree_split_moved_directories(struct tree *tree);
