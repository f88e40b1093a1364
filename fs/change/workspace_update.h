/*
 * Updating a workspace once the host directory has been written, so that status lists what still
 * differs. Each function can be run again after a crash.
 *
 * Over a directory, the workspace sees what an apply wrote, so its own versions are dropped, and an
 * undo writes them again. A revision never changes, so there the workspace keeps its versions, and
 * the originals that they are compared with are replaced instead.
 */
#pragma once

#include "fs/change/journal.h"

/* What was applied is no longer a change. */
int workspace_after_apply(struct tree *tree, bool base_is_revision, const struct journal *journal,
			  struct sbx_error *err);

/*
 * Reverting a failed apply gave the host's files new times, so originals that were never copied now
 * count as lost. This replaces them with the journal's copies.
 */
int workspace_after_failed_apply(struct tree *tree, const struct journal *journal,
				 struct sbx_error *err);

/* What was undone is a change again, along with whatever the sandbox has done to it since. */
int workspace_after_undo(struct tree *tree, bool base_is_revision, const struct journal *journal,
			 struct sbx_error *err);
