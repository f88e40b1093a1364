/* What creating, listing, removing and sweeping sandboxes need from this folder. */
#pragma once

#include "common/json.h"
#include "launcher/state/sandbox.h"

/* What `status` gives; for an untouched workspace, one stat(). sbx_changes_free() frees it. */
int sandbox_list_changes(const struct sandbox_spec *spec, struct sbx_changes **ret,
			 struct sbx_error *err);

/* {"added", "modified", "deleted", "type_changed", "ignored"}: how many paths of each kind. */
int sandbox_count_changes(const struct sandbox_spec *spec, json_t **ret, struct sbx_error *err);

struct workspace_access;

/* Opens @origin for a fork: at @checkpoint, or else as it is now. It fills the zeroed @out. */
int sandbox_open_for_fork(struct sbx_sandbox *origin, int64_t checkpoint, bool clean,
			  struct workspace_access *out, struct sbx_error *err);
/*
 * Gives the new sandbox @fork, whose directory exists, the workspace @origin: all of it, or with
 * @clean only what `status` lists.
 */
int sandbox_fork_workspace(struct workspace_access *origin, const struct sandbox_spec *fork,
			   bool clean, struct sbx_error *err);

/*
 * Finishes or reverts each apply or undo whose process died; with none, it is one system call. It
 * may call sbx_find(), so @sbx must be ready for use. What it did, or could not do, goes to the
 * reporter.
 */
void finish_crashed_applies(struct sbx *sbx);

/* For a @sandbox whose base has moved: makes apply and its undo records trust the new one. */
int repoint_undo_records(const struct sbx_sandbox *sandbox, struct sbx_error *err);

/* Removes the undo records that are over a day old, and returns how many there were. */
int remove_expired_undo_records(struct sbx *sbx, bool dry_run, struct sbx_error *err);
