/*
 * Keeping a client's nodes right across an edit by path. Where a regular file or a directory is
 * still one afterwards, its node goes on as the new one's, so that open files, mappings and working
 * directories stay at that name. The client is told to forget whatever else has changed.
 *
 * The tree's @last_edited holds the nodes that lie along the path. Those that the next edit shares
 * are left alone, unless that changes them.
 */
#pragma once

#include "fs/tree/internal.h"

struct edited_path {
	struct tree *tree; /* NULL if there is no client */
	const char *path;
	size_t unchanged_depth; /* of the parents that were seen to after the edit before */
	mode_t next_type;	/* of what had the first name without a node; 0 for nothing */
	bool keeps_bytes; /* set it if a file that stays is the same: watchers then hear nothing */
};

/* Call before the edit, which may change @path and its parents. Fills the zeroed @out. */
int edited_path_begin(struct tree *tree, const char *path, struct edited_path *out);
/* Call after it, even if it failed, and before tree_end_operation(). */
void edited_path_end(struct edited_path *edited);
