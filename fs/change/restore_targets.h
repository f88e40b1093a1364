/* Choosing the paths that a restore puts back. */
#pragma once

#include "common/json.h"
#include "fs/change/changes.h"
#include "fs/change/copies.h"

struct restore_target {
	char *path;
	mode_t present; /* before the restore */
	bool touched;	/* by the sandbox */
	bool was_file;	/* before the sandbox touched it */
	bool selected;
	bool even_if_ignored;
	size_t ignored_top_size; /* if the ignore rules spared it: as in struct ignore_query */

	bool has_copy; /* it is to be what the next two say, and not the base's version */
	mode_t wanted_mode;
	copy_number wanted_copy;
	/* For a restore from a checkpoint. */
	bool keeps_original; /* it is written over, and not dropped first */
	bool removes_directory;
	mode_t directory_mode; /* 0 unless it is to be a directory of the sandbox's own */
};

struct restore {
	struct tree *tree;
	const struct change_selection *selection;
	struct base *source;
	struct tree *earlier;	      /* the workspace at a checkpoint, as another kind of source */
	struct copies copies;	      /* of what is wanted */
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

/* What restore.c and restore_run.c share. */

/* Returns the kind of change that would make @target what it should be, or 0 if it is that. */
int restore_needed_change(const struct restore *restore, const struct restore_target *target,
			  struct sbx_error *err);
int restore_drop_selected(const struct restore *restore, struct sbx_error *err);
json_t *restore_target_to_json(const struct restore_target *target);
