/*
 * Keeping the trash bounded. Its entries are measured, and then visited oldest first. One that is
 * too old, or is met while the trash is too large, is removed. If it holds work, it is
 * instead trimmed to that work.
 *
 * What is work was decided when the entry was made. The base may have changed or gone since.
 */
#include <fcntl.h>

#include "common/clock.h"
#include "common/subtree.h"
#include "fs/change/restore.h"
#include "fs/tree/history.h"
#include "launcher/api/review/workspace_access.h"
#include "launcher/api/sandbox/remove.h"
#include "launcher/api/sandbox/sweep.h"
#include "launcher/policy/config.h"
#include "launcher/state/description.h"
#include "launcher/state/overlays.h"
#include "launcher/state/state_dir.h"
#include "launcher/state/workspace.h"

struct trash_sweep {
	const struct sweep *sweep;
	json_t *report;
	uint64_t bytes; /* of the whole trash */
};

/* Sets the size in the note. To @store it, which spares later sweeps the walk, hold the lock. */
static int measure(struct sbx *sbx, struct trash_entry *entry, bool store, struct sbx_error *err)
{
	_cleanup_close_ int dir_fd = trash_entry_open(sbx, entry->id);

	entry->note.bytes = 0;
	int r = dir_fd < 0 ? dir_fd : subtree_size(dir_fd, ".", &entry->note.bytes);
	if (r < 0)
		return error_errno(err, r, "cannot measure it");
	/* A damaged or newer note is left as it is. */
	if (store && entry->note.config_path)
		trash_note_write(dir_fd, &entry->note, NULL);
	return 0;
}

static int drop_ignored_files(const struct sandbox_spec *spec, uint32_t ignored_hash,
			      struct sbx_error *err)
{
	_cleanup_trash_note_ struct trash_note now = { 0 };
	_cleanup_workspace_ struct workspace_access workspace = { 0 };
	_cleanup_(tree_freep) struct tree *tree = NULL;

	int r = survey_workspace(spec, &now, err);
	if (r < 0 || now.ignored.count == 0)
		return r;
	if (now.ignored_hash != ignored_hash)
		return error_set(err, -ESTALE, "other files are ignored now, and may be work");

	r = workspace_read_changes(spec, NULL, 0, &workspace, err);
	if (r >= 0)
		r = sandbox_open_tree(spec, true, &tree, err);
	return r < 0 ? r : restore_all_but(tree, &workspace.changes, err);
}

static int drop_history(const struct sandbox_spec *spec, struct sbx_error *err)
{
	_cleanup_(tree_freep) struct tree *tree = NULL;

	int r = sandbox_open_tree(spec, true, &tree, err);
	return r < 0 ? r : tree_drop_history(tree, err);
}

/* Drops all but the work. `recover` makes the missing directories again. */
static int trim(const struct sweep *sweep, struct trash_entry *entry, struct sbx_error *err)
{
	static const char *const names[] = { SANDBOX_HOME, SANDBOX_TMP,	     SANDBOX_NATIVE,
					     SANDBOX_JOBS, SANDBOX_OVERLAYS, SANDBOX_CACHES };
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = NULL;

	int r = sandbox_load_trashed(sweep->sbx, entry->id, &sandbox, err);
	if (r < 0)
		return r;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		r = subtree_remove(sandbox->dir_fd, names[i], &sweep->sbx->reporter);
		if (r < 0)
			return error_errno(err, r, "cannot remove '%s/%s'", sandbox->spec.dir,
					   names[i]);
	}

	/* While ignored files cannot be told from work they stay, and later sweeps try again. */
	r = drop_ignored_files(&sandbox->spec, entry->note.ignored_hash, NULL);
	if (r >= 0)
		strv_clear(&entry->note.ignored);
	entry->note.trimmed = drop_history(&sandbox->spec, NULL) >= 0 && r >= 0;
	return measure(sweep->sbx, entry, true, err);
}

static const char time_is_over[] = "its time in the trash is over";

/* Why the entry should lose what is not work, or NULL. */
static int find_reason(const struct trash_sweep *state, const struct trash_entry *entry,
		       bool is_newest, const char **ret, struct sbx_error *err)
{
	struct trash_limits limits;

	if ((entry->note.trimmed && !entry->note.discarded) || !entry->note.config_path)
		return 0;

	int r = config_trash_limits(entry->note.config_path, &limits, err);
	if (r < 0)
		return r;
	if (time_after(entry->note.trashed_at_ms, limits.keep_ms) <= wall_ms())
		*ret = time_is_over;
	else if (!is_newest && !entry->note.trimmed && state->bytes > limits.size_bytes)
		*ret = "the trash is full";
	return 0;
}

static bool is_from_newer_version(struct sbx *sbx, const char *id)
{
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = NULL;

	return sandbox_load_trashed(sbx, id, &sandbox, NULL) == -EPROTONOSUPPORT;
}

/* Returns an enum sweep_outcome. */
static int bound(struct trash_sweep *state, struct trash_entry *entry, bool is_newest,
		 const char **reason, struct sbx_error *err)
{
	const struct sweep *sweep = state->sweep;
	bool dry_run = sweep->flags & SBX_SWEEP_DRY_RUN;
	bool forced = (sweep->flags & SBX_SWEEP_FORCE) &&
		      (!(sweep->flags & SBX_SWEEP_OLDER_THAN) ||
		       sweep_finds_unused(sweep, entry->last_used_ms));
	int r = 0;

	if (entry->incomplete || forced)
		*reason = entry->incomplete ? "incomplete" : "in the trash";
	else
		r = find_reason(state, entry, is_newest, reason, err);
	if (r < 0 || !*reason)
		return r < 0 ? r : OUTCOME_NOT_DUE;
	if (is_from_newer_version(sweep->sbx, entry->id)) {
		*reason = "a newer sbx made it";
		return OUTCOME_KEPT;
	}

	bool spares_work = entry->note.work && !entry->incomplete && !forced &&
			   !(entry->note.discarded && *reason == time_is_over);
	uint64_t before = entry->note.bytes;
	if (!dry_run)
		r = spares_work ? trim(sweep, entry, err) : trash_erase(sweep->sbx, entry->id, err);
	if (r < 0)
		return r;

	state->bytes -= before < state->bytes ? before : state->bytes;
	state->bytes += spares_work ? entry->note.bytes : 0;
	if (!spares_work)
		return OUTCOME_REMOVED;
	return dry_run || entry->note.trimmed || entry->note.bytes < before ? OUTCOME_TRIMMED
									    : OUTCOME_NOT_DUE;
}

/* Reads the entry again under its lock. -EBUSY or -ENOENT if another process has it. */
static int lock_entry(struct sbx *sbx, const char *id, struct trash_entry *out,
		      struct sbx_error *err)
{
	_cleanup_close_ int lock = state_lock_try(sbx, STATE_LOCK_SANDBOX, id, err);

	int r = lock < 0 ? lock : trash_entry_read(sbx, id, out, err);
	return r < 0 ? r : take_fd(&lock);
}

/* The run that started this sweep may still hold the lock of its entry, which must count too. */
static uint64_t size_of(const struct sweep *sweep, struct trash_entry *listed)
{
	_cleanup_(trash_entry_clear) struct trash_entry entry = { 0 };

	if (listed->note.bytes > 0 || listed->incomplete)
		return listed->note.bytes;

	_cleanup_close_ int lock = lock_entry(sweep->sbx, listed->id, &entry, NULL);
	struct trash_entry *measured = lock >= 0 ? &entry : listed;
	measure(sweep->sbx, measured, lock >= 0 && !(sweep->flags & SBX_SWEEP_DRY_RUN), NULL);
	return measured->note.bytes;
}

/* Adds what came of it to the report. Fails only if it cannot do that. */
static int sweep_entry(struct trash_sweep *state, const struct trash_entry *listed, bool is_newest)
{
	_cleanup_error_ struct sbx_error problem = SBX_ERROR_INIT;
	_cleanup_(trash_entry_clear) struct trash_entry entry = { 0 };
	const char *reason = NULL;

	_cleanup_close_ int lock = lock_entry(state->sweep->sbx, listed->id, &entry, &problem);
	if (lock == -EBUSY || lock == -ENOENT)
		return 0;

	entry.note.bytes = listed->note.bytes;
	int r = lock < 0 ? lock : bound(state, &entry, is_newest, &reason, &problem);
	return sweep_report_add(state->report, r < 0 ? OUTCOME_FAILED : (enum sweep_outcome)r,
				listed->id, listed->note.name,
				r < 0 ? sbx_error_message(&problem) : reason);
}

int sweep_trash(const struct sweep *sweep, json_t *report, struct sbx_error *err)
{
	_cleanup_(trash_entries_clear) struct trash_entries entries = { 0 };
	struct trash_sweep state = { sweep, report, 0 };
	size_t newest = 0;

	int r = trash_list(sweep->sbx, &entries, err);
	if (r < 0)
		return r;

	for (size_t i = 0; i < entries.count; i++) {
		entries.items[i].note.bytes = size_of(sweep, &entries.items[i]);
		state.bytes += entries.items[i].note.bytes;
		newest = entries.items[i].incomplete ? newest : i;
	}
	for (size_t i = 0; i < entries.count; i++) {
		report_progress(&sweep->sbx->reporter, "sweeping the trash", i, entries.count);
		if (sweep_entry(&state, &entries.items[i], i == newest) < 0)
			return error_oom(err);
	}
	return 0;
}
