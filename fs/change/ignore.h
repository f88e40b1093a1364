/* Which paths of a tree git would ignore. */
#pragma once

#include "fs/tree/tree.h"

/* The sources of ignore rules besides the tree's own .gitignore files. */
struct ignore_context {
	struct strv exclude_files; /* weakest first; they need not exist */
	const char *prefix;	   /* the tree's path in its repository */
	bool fold_case;		   /* core.ignoreCase */
	struct base *repository;   /* all of that repository; NULL if @prefix is "" */

	/*
	 * Sets @tracked[i] to whether the repository at @root tracks @paths->items[i]. @root is ""
	 * for the tree's own and else a directory of the tree; the paths count from it. NULL if the
	 * base is a commit, which tracks all that it holds.
	 */
	int (*find_tracked)(const void *data, const char *root, const struct strv *paths,
			    bool *tracked, struct sbx_error *err);
	const void *data;
};

struct ignore_query {
	const char *path;
	bool is_directory;

	/* The answer. */
	bool ignored;
	bool ignores_itself; /* a .gitignore that only its own rules match */
	bool python_cache;
	size_t top_size; /* of the topmost ignored directory, with its slash; else of @path */
};

/*
 * Answers @queries, which are best sorted, by the .gitignore files on @side. A tracked file is
 * never ignored. TREE_MERGED gives the rules of `status`: Python's caches are ignored as well, and
 * a .gitignore that hides itself is only marked as that.
 */
int ignore_match(struct tree *tree, enum tree_side side, const struct ignore_context *context,
		 struct ignore_query *queries, size_t count, struct sbx_error *err);
