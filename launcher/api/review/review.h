/* What creating, listing, removing and sweeping sandboxes need from this folder. */
#pragma once

#include "common/json.h"
#include "launcher/state/sandbox.h"

/* 1 if `status` would list anything, else 0. For an untouched workspace it is one stat(). */
int sandbox_has_changes(const struct sandbox_spec *spec, struct sbx_error *err);

/* What `status` gives, at the same cost. Release it with sbx_changes_free(). */
int sandbox_list_changes(const struct sandbox_spec *spec, struct sbx_changes **ret,
			 struct sbx_error *err);

/* {"added", "modified", "deleted", "type_changed", "ignored"}: how many paths of each kind. */
int sandbox_count_changes(const struct sandbox_spec *spec, json_t **ret, struct sbx_error *err);

/*
 * Gives the new sandbox @fork, whose directory exists, the workspace of @origin: all of it, or with
 * @clean only what `status` lists. The caller holds sandbox_take_exclusive() of @origin.
 */
int sandbox_fork_workspace(const struct sandbox_spec *origin, const struct sandbox_spec *fork,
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
