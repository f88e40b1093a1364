/* Choosing the paths that a restore puts back. */
#pragma once

#include "fs/change/changes.h"

struct restore_target {
	char *path;
	mode_t present; /* before the restore */
	bool touched;	/* by the sandbox */
	bool was_file;	/* before the sandbox touched it */
	bool selected;
	bool even_if_ignored;
	size_t ignored_top_size; /* if the ignore rules spared it: as in struct ignore_query */
};

struct restore {
	struct tree *tree;
	const struct change_selection *selection;
	struct base *source;
	struct restore_target *items; /* sorted, once they are all in */
	size_t count;
};

/*
 * Lists all that the sandbox touched and, with a source, the files of the source and of the base.
 * Those that the pathspec names, and their bytecode, are selected.
 */
int restore_list_targets(struct restore *restore, struct sbx_error *err);
/* Deselects what the base ignores, and selects what is in the way of the remaining paths. */
int restore_refine_selection(struct restore *restore, struct sbx_error *err);
void restore_clear(struct restore *restore);
