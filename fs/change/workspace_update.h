/*
 * Updating a workspace once the host directory has been written, so that status lists what still
 * differs.
 *
 * Over a directory, the workspace sees what an apply wrote, so its own versions are dropped, and an
 * undo writes them again. A revision never changes, so there the workspace keeps its versions, and
 * the originals that they are compared with are replaced instead.
 *
 * A path that is no longer as it was applied stays a change, against what was applied.
 */
#pragma once

#include "fs/change/journal.h"

enum host_outcome {
	APPLY_DONE,	/* what was applied is no longer a change */
	APPLY_RESUMED,	/* the same, after a crash that may have cut an earlier update short */
	APPLY_REVERTED, /* it failed: the changes stay as they are */
	UNDO_STARTING,	/* the workspace takes its own copy of what is about to be undone */
	UNDO_DONE,	/* what was undone is a change again, with whatever was done to it since */
};

/* It can be run again after a crash. */
int workspace_update(struct tree *tree, bool base_is_revision, const struct journal *journal,
		     enum host_outcome outcome, struct sbx_error *err);

/*
 * Gives the empty directory @dir_fd hard links to all that workspace_update() uses of @journal, for
 * a keeper, which cannot open the journal itself. 0 or a negative errno.
 */
int workspace_update_share(const struct journal *journal, int dir_fd);
