/*
 * What a verb has the upper layer's writer do. An edit is a JSON object, so it can be sent to a
 * keeper, and edit_run() makes it in one piece, whether or not the tree is served.
 *
 * The functions that make one return NULL if memory runs out. Their comments give the answers.
 */
#pragma once

#include "common/json.h"
#include "fs/change/workspace_update.h"
#include "fs/tree/history.h"

/* {"number"} */
json_t *edit_checkpoint(enum checkpoint_kind kind, const char *label);
json_t *edit_release_instant(int64_t number);
/* {"saved", "instant", "left_out"}: the checkpoint before it, and an instant just after it. */
json_t *edit_rollback(int64_t number);
/* tree_copy_moved(), and tree_sync(): the base may then be written. */
json_t *edit_copy_moved(void);
/* workspace_update(). Its files are the journal's. */
json_t *edit_update(bool base_is_revision, enum host_outcome outcome);
/* restore_run(). Its files are the copies. */
json_t *edit_restore(json_t *edits);
/* The same, if drop_check() finds the files as @expected. */
json_t *edit_drop(json_t *edits, json_t *expected);

/* @files_fd is the directory with the edit's files, or negative if it has none. */
int edit_run(struct tree *tree, const json_t *edit, int files_fd, json_t **ret_answer,
	     struct sbx_error *err);
