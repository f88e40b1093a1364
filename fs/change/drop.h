/* Taking chosen changes back out of a workspace, as a restore of exactly those paths. */
#pragma once

#include "common/json.h"
#include "fs/change/changes.h"
#include "fs/change/copies.h"

struct drop {
	struct tree *tree; /* only read; an instant that is held until the edits are made */
	bool base_is_revision;
	struct copies *copies; /* gets the bytes that the edits and the check need */

	/* These start empty. */
	json_t *edits;	  /* for restore_run() */
	json_t *expected; /* for drop_check(); NULL if no command can write meanwhile */
	struct sbx_changes *dropped;
};

/* @changes are from chosen_replace(). -EBUSY if one cannot go without losing something else. */
int drop_prepare(struct drop *drop, const struct changes *changes, struct sbx_error *err);

/* For the writer, in one piece with the edits: -EBUSY if a command has written one of the files. */
int drop_check(struct tree *tree, const json_t *expected, int copies_fd, struct sbx_error *err);
