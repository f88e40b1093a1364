/*
 * Removing what nobody wants any more. Whether a sandbox goes is decided from its directory and its
 * locks alone, under STATE_LOCK_SANDBOX. The store only lists the sandboxes, and when to look
 * again.
 */
#include <fcntl.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/lock.h"
#include "common/path.h"
#include "launcher/api/review/review.h"
#include "launcher/api/sandbox/remove.h"
#include "launcher/ipc/keeper.h"
#include "launcher/ipc/sweeper.h"
#include "launcher/state/description.h"
#include "launcher/state/ids.h"
#include "launcher/state/job.h"
#include "launcher/state/sandbox_rows.h"
#include "launcher/state/state_dir.h"

enum {
	/* How soon a background sweep comes back to what was busy or could not be removed. */
	RETRY_MS = 60000,
	/* Old jobs and undo records, and directories without a row, wait no longer than this. */
	SWEEP_INTERVAL_S = 3600,
	/* With more owners than this, each start looks at a random few. */
	MAX_OWNERS_CHECKED = 16,
};

struct sweep {
	struct sbx *sbx;
	unsigned flags;
	uint64_t older_than_ms;
};

enum sweep_outcome {
	OUTCOME_NOT_DUE,
	OUTCOME_REMOVED,
	OUTCOME_KEPT,
	OUTCOME_FAILED,
};

struct sweep_decision {
	enum sweep_outcome outcome;
	const char *reason;
	uint64_t due_ms; /* if it stays: when to look again; 0 leaves its row as it is */
};

static const char in_use[] = "a command is running";
static const char holds_work[] = "it holds work";

static int decide(struct sweep_decision *ret, enum sweep_outcome outcome, const char *reason,
		  uint64_t due_ms)
{
	*ret = (struct sweep_decision){ outcome, reason, due_ms };
	return 0;
}

static int remove_remains(const struct sweep *sweep, const char *id, const char *reason,
			  struct sweep_decision *ret, struct sbx_error *err)
{
	int r = sweep->flags & SBX_SWEEP_DRY_RUN ? 0
						 : sandbox_remove(sweep->sbx, id, BUSY_FAIL, err);

	if (r == -EBUSY)
		return decide(ret, OUTCOME_KEPT, in_use, wall_ms() + RETRY_MS);
	return r < 0 ? r : decide(ret, OUTCOME_REMOVED, reason, 0);
}

static bool lacks(int dir_fd, const char *name)
{
	return faccessat(dir_fd, name, F_OK, AT_SYMLINK_NOFOLLOW) < 0 && errno == ENOENT;
}

/* A power cut can leave the description of a new sandbox empty. */
static int sweep_damaged(const struct sweep *sweep, const char *id, struct sweep_decision *ret,
			 struct sbx_error *err)
{
	_cleanup_close_ int dir_fd = open_directory_at(sweep->sbx->sandboxes_fd, id);
	bool untouched = dir_fd >= 0 && lacks(dir_fd, SANDBOX_UPPER) && lacks(dir_fd, SANDBOX_GIT);

	if (untouched || (sweep->flags & SBX_SWEEP_FORCE))
		return remove_remains(sweep, id, "damaged", ret, err);
	return decide(ret, OUTCOME_KEPT, "it is damaged, and may hold work", STORE_NEVER);
}

/* Keeps a sandbox that holds work. For an orphan, this starts WORK_GRACE_MS. */
static int spare_work(const struct sweep *sweep, struct sbx_sandbox *sandbox,
		      const struct activity *activity, struct sweep_decision *ret,
		      struct sbx_error *err)
{
	uint64_t due_ms = activity->expires_at_ms ? activity->expires_at_ms : STORE_NEVER;
	struct lifetime lifetime = sandbox->lifetime;

	if (activity->orphaned && !lifetime.orphaned_at_ms && !(sweep->flags & SBX_SWEEP_DRY_RUN)) {
		lifetime.orphaned_at_ms = wall_ms();
		due_ms = lifetime.orphaned_at_ms + WORK_GRACE_MS;

		int r = sandbox_write_description(sandbox, &lifetime, WRITE_FILE_SYNC, err);
		if (r < 0)
			return r;
	}
	return decide(ret, OUTCOME_KEPT, holds_work, due_ms);
}

/* Why the sandbox should go, or NULL. */
static const char *find_reason(const struct sweep *sweep, const struct activity *activity,
			       bool *ret_spares_work)
{
	uint64_t now = wall_ms();
	bool expired = activity->expires_at_ms && activity->expires_at_ms <= now;

	*ret_spares_work = !expired && !(sweep->flags & SBX_SWEEP_FORCE);
	if (activity->orphaned)
		return "orphaned";
	if (expired)
		return "expired";
	if ((sweep->flags & SBX_SWEEP_OLDER_THAN) &&
	    time_after(activity->last_used_ms, sweep->older_than_ms) <= now)
		return "unused";
	return NULL;
}

/* An editor that writes through `mount` calls no verb, so the use has to be noted here. */
static bool is_being_edited(const struct sweep *sweep, struct sbx_sandbox *sandbox,
			    const struct activity *activity)
{
	_cleanup_free_ char *mounted_at = NULL;

	if (!activity->keeper_up || (sweep->flags & SBX_SWEEP_FORCE) ||
	    keeper_find_host_mount(sandbox, &mounted_at, NULL) < 0 || !mounted_at ||
	    !sandbox_may_have_work(sandbox))
		return false;
	if (!(sweep->flags & SBX_SWEEP_DRY_RUN))
		sandbox_touch(sandbox);
	return true;
}

static int sweep_whole(const struct sweep *sweep, struct sbx_sandbox *sandbox,
		       struct sweep_decision *ret, struct sbx_error *err)
{
	struct activity before, after;
	bool spares_work;

	int r = sandbox_observe(sandbox, &before, err);
	if (r < 0)
		return r;

	const char *reason = find_reason(sweep, &before, &spares_work);
	if (before.owner_alive)
		return decide(ret, reason ? OUTCOME_KEPT : OUTCOME_NOT_DUE, "its owner is running",
			      0);
	if (!reason)
		return decide(ret, OUTCOME_NOT_DUE, NULL,
			      before.expires_at_ms ? before.expires_at_ms : STORE_NEVER);
	if (before.command_running)
		return decide(ret, OUTCOME_KEPT, in_use,
			      before.orphaned ? 0 : wall_ms() + RETRY_MS);
	if (spares_work && sandbox_may_have_work(sandbox))
		return spare_work(sweep, sandbox, &before, ret, err);
	if (is_being_edited(sweep, sandbox, &before))
		return decide(ret, OUTCOME_KEPT, "it is mounted, and holds work",
			      wall_ms() + RETRY_MS);
	if (sweep->flags & SBX_SWEEP_DRY_RUN)
		return decide(ret, OUTCOME_REMOVED, reason, 0);

	/* Look again with commands kept out, since somebody may have used it meanwhile. */
	_cleanup_close_ int locks = sandbox_stop_and_lock(sandbox->dir_fd, BUSY_FAIL, err);
	r = locks < 0 ? locks : sandbox_observe(sandbox, &after, err);
	if (r == -EBUSY || (r >= 0 && after.last_used_ms != before.last_used_ms))
		return decide(ret, OUTCOME_KEPT, in_use, 0);
	if (r < 0)
		return r;
	if (spares_work && sandbox_may_have_work(sandbox))
		return spare_work(sweep, sandbox, &before, ret, err);

	r = sandbox_erase(sandbox, err);
	return r < 0 ? r : decide(ret, OUTCOME_REMOVED, reason, 0);
}

/* The caller holds STATE_LOCK_SANDBOX. */
static int sweep_locked(const struct sweep *sweep, const char *id, struct sweep_decision *ret,
			struct sbx_error *err)
{
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = NULL;

	int r = sandbox_load(sweep->sbx, id, &sandbox, err);
	if (r == -ENOENT)
		return remove_remains(sweep, id, "incomplete", ret, err);
	if (r == -EBADMSG)
		return sweep_damaged(sweep, id, ret, err);
	if (r == -EPROTONOSUPPORT)
		return decide(ret, OUTCOME_KEPT, "a newer sbx made it", STORE_NEVER);
	return r < 0 ? r : sweep_whole(sweep, sandbox, ret, err);
}

int sweep_sandbox(struct sbx *sbx, const char *id, struct sbx_error *err)
{
	struct sweep_decision decision;

	_cleanup_close_ int lock = state_lock_take(sbx, STATE_LOCK_SANDBOX, id, err);
	if (lock < 0)
		return lock;

	int r = sweep_locked(&(struct sweep){ .sbx = sbx }, id, &decision, err);
	return r < 0 ? r : decision.outcome == OUTCOME_REMOVED;
}

/* Another process may have removed it since the rows were read. */
static bool has_gone_meanwhile(struct sbx *sbx, const char *id)
{
	_cleanup_rows_ struct store_rows rows = { 0 };

	return lacks(sbx->sandboxes_fd, id) &&
	       store_match_sandboxes(sbx->store, id, &rows, NULL) >= 0 && rows.sandbox_count == 0;
}

/* Adds what came of it to @report. Fails only if it cannot do that. */
static int sweep_row(const struct sweep *sweep, const struct sandbox_row *row, json_t *report)
{
	static const char *const lists[] = {
		[OUTCOME_REMOVED] = "removed",
		[OUTCOME_KEPT] = "kept",
		[OUTCOME_FAILED] = "failed",
	};
	_cleanup_error_ struct sbx_error problem = SBX_ERROR_INIT;
	struct sweep_decision decision;

	_cleanup_close_ int lock =
		state_lock_try(sweep->sbx, STATE_LOCK_SANDBOX, row->id, &problem);
	if (lock == -EBUSY || has_gone_meanwhile(sweep->sbx, row->id))
		return 0;
	if (lock < 0 || sweep_locked(sweep, row->id, &decision, &problem) < 0)
		decide(&decision, OUTCOME_FAILED, sbx_error_message(&problem),
		       wall_ms() + RETRY_MS);

	const struct sandbox_row next = { .id = row->id,
					  .name = row->name,
					  .due_ms = decision.due_ms };
	if (lock >= 0 && next.due_ms && (row->owned || next.due_ms != row->due_ms) &&
	    !(sweep->flags & SBX_SWEEP_DRY_RUN))
		store_put_sandbox(sweep->sbx->store, &next, NULL);

	if (decision.outcome == OUTCOME_NOT_DUE)
		return 0;
	json_t *entry = json_pack("{so so so}", "id", json_text(row->id), "name",
				  json_text(row->name), "reason", json_text(decision.reason));
	return json_array_append_new(json_object_get(report, lists[decision.outcome]), entry) < 0
		       ? -ENOMEM
		       : 0;
}

static int sweep_sandboxes(const struct sweep *sweep, json_t *report, struct sbx_error *err)
{
	_cleanup_rows_ struct store_rows rows = { 0 };
	struct sbx *sbx = sweep->sbx;

	int r = sandbox_rows_all(sbx, &rows, err);
	if (r < 0)
		return r;

	for (size_t i = 0; i < rows.sandbox_count; i++) {
		report_progress(&sbx->reporter, "sweeping", i, rows.sandbox_count);
		if (sandbox_id_has_plugin(rows.sandboxes[i].id, sbx->plugin) &&
		    sweep_row(sweep, &rows.sandboxes[i], report) < 0)
			return error_oom(err);
	}
	return 0;
}

int sbx_sweep(struct sbx *sbx, unsigned flags, uint64_t older_than_ms, char **ret_json,
	      struct sbx_error *err)
{
	const struct sweep sweep = { sbx, flags, older_than_ms };
	bool dry_run = flags & SBX_SWEEP_DRY_RUN;
	_cleanup_json_ json_t *report =
		json_pack("{sb s[] s[] s[]}", "dry_run", dry_run, "removed", "kept", "failed");
	if (!report)
		return error_oom(err);

	int r = flags_check(flags, SBX_SWEEP_DRY_RUN | SBX_SWEEP_FORCE | SBX_SWEEP_OLDER_THAN, err);
	if (r < 0)
		return r;

	/* One at a time, so that when this one returns, no other is still half way. */
	_cleanup_close_ int lock = state_lock_take(sbx, STATE_LOCK_SWEEP, "", err);
	if (lock < 0)
		return lock;
	if (!dry_run && !sbx->plugin)
		futimens(lock, NULL); /* the time of the last sweep */

	r = sweep_sandboxes(&sweep, report, err);
	int jobs = r < 0 ? r : jobs_expire(sbx, dry_run, err);
	int undo_records = jobs < 0 ? jobs : remove_expired_undo_records(sbx, dry_run, err);
	if (undo_records < 0)
		return undo_records;

	if (json_object_update_new(
		    report, json_pack("{si si}", "jobs", jobs, "undo_records", undo_records)))
		return error_oom(err);
	r = ret_json ? json_to_text(report, ret_json, err) : 0;
	return r < 0 ? r : (int)json_array_size(json_object_get(report, "failed"));
}

/* Every start pays for this, so it opens the lock file by its path and loads no handle. */
static bool is_abandoned(const struct sbx *sbx, const char *id)
{
	_cleanup_free_ char *path = path_join(id, SANDBOX_LOCK_FILE);
	if (!path)
		return false;

	_cleanup_close_ int locks =
		openat(sbx->sandboxes_fd, path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
	if (locks >= 0 && (lock_is_held(locks, SANDBOX_LOCK_OWNER) != 0 ||
			   lock_is_held(locks, SANDBOX_LOCK_COMMAND) != 0))
		return false;
	return !state_lock_is_held(sbx, STATE_LOCK_SANDBOX, id);
}

static bool sweep_is_due(struct sbx *sbx)
{
	_cleanup_rows_ struct store_rows rows = { 0 };
	uint64_t now = wall_ms();
	struct stat st;

	if (fstatat(sbx->state_fd, STATE_LOCK_FILE, &st, 0) == 0 &&
	    st.st_mtime + SWEEP_INTERVAL_S < (time_t)(now / 1000))
		return true;
	if (store_due_sandboxes(sbx->store, now, MAX_OWNERS_CHECKED, &rows, NULL) < 0)
		return false;

	for (size_t i = 0; i < rows.sandbox_count; i++)
		if (!rows.sandboxes[i].owned || is_abandoned(sbx, rows.sandboxes[i].id))
			return true;
	return false;
}

void sweep_in_background(struct sbx *sbx)
{
	if (sweep_is_due(sbx) && !state_lock_is_held(sbx, STATE_LOCK_SWEEP, ""))
		sweeper_start(sbx->state_dir);
}
