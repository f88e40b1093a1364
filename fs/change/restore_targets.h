/* Which paths a restore is about. */
#pragma once

#include "fs/change/changes.h"

struct target {
	char *path;
	mode_t present; /* before the restore */
	bool touched;	/* by the sandbox */
	bool was_file;	/* before the sandbox touched it */
	bool selected;
	bool unsparing; /* even if it is ignored */
};

struct restore {
	struct tree *tree;
	const struct selection *selection;
	struct base *source;
	struct target *items; /* sorted, once they are all in */
	size_t count;
};

/*
 * Lists all that the sandbox touched and, with a source, the files of the source and of the base.
 * Those that the pathspec names, and their bytecode, are selected.
 */
int restore_gather(struct restore *restore, struct sbx_error *err);
/* Takes what the base ignores out of the selection, and adds what stands in the way of the rest. */
int restore_adjust(struct restore *restore, struct sbx_error *err);
void restore_clear(struct restore *restore);
