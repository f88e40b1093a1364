/*
 * Removing what nobody wants any more. Whether a sandbox goes is decided from its directory and its
 * locks alone, under STATE_LOCK_SANDBOX. The store only lists the sandboxes, each with the time at
 * which to look at it again.
 */
#include <fcntl.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/lock.h"
#include "common/path.h"
#include "launcher/api/review/review.h"
#include "launcher/api/sandbox/remove.h"
#include "launcher/api/sandbox/sweep.h"
#include "launcher/ipc/sweeper.h"
#include "launcher/state/description.h"
#include "launcher/state/host_mount.h"
#include "launcher/state/ids.h"
#include "launcher/state/job.h"
#include "launcher/state/removed.h"
#include "launcher/state/sandbox_rows.h"
#include "launcher/state/state_dir.h"
#include "launcher/state/traces.h"

enum {
	/* How soon a background sweep comes back to what was busy or could not be removed. */
	RETRY_MS = 60000,
	/* Old jobs and undo records, and directories without a row, wait no longer than this. */
	SWEEP_INTERVAL_S = 3600,
	/* With more owners than this, each start looks at a random few. */
	MAX_OWNERS_CHECKED = 16,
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

/* What becomes of a sandbox that is due. */
enum fate {
	FATE_SPARE_WORK, /* it stays if it holds work, and is otherwise as FATE_TRASH */
	FATE_TRASH,	 /* to the trash, if it holds work or ignored output */
	FATE_ERASE,
};

/* Why the sandbox should go, or NULL. */
static const char *find_reason(const struct sweep *sweep, const struct lifetime *lifetime,
			       const struct activity *activity, enum fate *ret_fate)
{
	uint64_t now = wall_ms();
	bool expired = activity->expires_at_ms && activity->expires_at_ms <= now;
	bool own_ttl = !activity->orphaned && !lifetime->ttl_is_grace;

	if ((sweep->flags & SBX_SWEEP_FORCE) || (expired && own_ttl))
		*ret_fate = FATE_ERASE;
	else
		*ret_fate = expired ? FATE_TRASH : FATE_SPARE_WORK;
	if (activity->orphaned)
		return "orphaned";
	if (expired)
		return "expired";
	return sweep_finds_unused(sweep, activity->last_used_ms) ? "unused" : NULL;
}

/* An editor that writes through `mount` calls no verb, so the use has to be noted here. */
static bool is_being_edited(const struct sweep *sweep, struct sbx_sandbox *sandbox,
			    const struct activity *activity)
{
	_cleanup_trash_note_ struct trash_note contents = { 0 };
	_cleanup_free_ char *mounted_at = NULL;

	if (!activity->keeper_up || (sweep->flags & SBX_SWEEP_FORCE) ||
	    user_mount_find(sandbox->dir_fd, &mounted_at, NULL, NULL) < 0 || !mounted_at)
		return false;
	sandbox_survey(sandbox, &contents);
	if (!contents.work)
		return false;
	if (!(sweep->flags & SBX_SWEEP_DRY_RUN))
		sandbox_touch(sandbox);
	return true;
}

/* Looks again with commands kept out, since somebody may have used it after @before. */
static int stop_and_remove(const struct sweep *sweep, struct sbx_sandbox *sandbox,
			   const struct activity *before, enum fate fate,
			   struct sweep_decision *decision, struct sbx_error *err)
{
	_cleanup_trash_note_ struct trash_note contents = { 0 };
	struct activity after;

	_cleanup_close_ int locks = sandbox_stop_and_lock(sandbox->dir_fd, BUSY_FAIL, err);
	int r = locks < 0 ? locks : sandbox_observe(sandbox, &after, err);
	if (r == -EBUSY || (r >= 0 && after.last_used_ms != before->last_used_ms))
		return decide(decision, OUTCOME_KEPT, in_use, 0);
	if (r < 0)
		return r;
	if (fate != FATE_ERASE)
		sandbox_survey(sandbox, &contents);
	if (fate == FATE_SPARE_WORK && contents.work)
		return spare_work(sweep, sandbox, before, decision, err);

	r = sandbox_discard(sandbox, &contents, err);
	if (r > 0)
		decision->outcome = OUTCOME_TRASHED;
	return r < 0 ? r : 0;
}

static int sweep_whole(const struct sweep *sweep, struct sbx_sandbox *sandbox,
		       struct sweep_decision *ret, struct sbx_error *err)
{
	_cleanup_trash_note_ struct trash_note contents = { 0 };
	struct activity before;
	enum fate fate;

	int r = sandbox_observe(sandbox, &before, err);
	if (r < 0)
		return r;

	const char *reason = find_reason(sweep, &sandbox->lifetime, &before, &fate);
	if (before.owner_alive)
		return decide(ret, reason ? OUTCOME_KEPT : OUTCOME_NOT_DUE, "its owner is running",
			      0);
	if (!reason)
		return decide(ret, OUTCOME_NOT_DUE, NULL,
			      before.expires_at_ms ? before.expires_at_ms : STORE_NEVER);
	if (before.command_running)
		return decide(ret, OUTCOME_KEPT, in_use,
			      before.orphaned ? 0 : wall_ms() + RETRY_MS);

	bool dry_run = sweep->flags & SBX_SWEEP_DRY_RUN;
	if (fate == FATE_SPARE_WORK || (fate == FATE_TRASH && dry_run))
		sandbox_survey(sandbox, &contents);
	if (fate == FATE_SPARE_WORK && contents.work)
		return spare_work(sweep, sandbox, &before, ret, err);
	if (is_being_edited(sweep, sandbox, &before))
		return decide(ret, OUTCOME_KEPT, "it is mounted, and holds work",
			      wall_ms() + RETRY_MS);
	if (dry_run)
		return decide(ret,
			      contents.work || contents.ignored.count > 0 ? OUTCOME_TRASHED
									  : OUTCOME_REMOVED,
			      reason, 0);

	decide(ret, OUTCOME_REMOVED, reason, 0);
	return stop_and_remove(sweep, sandbox, &before, fate, ret, err);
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
	return r < 0 ? r
		     : decision.outcome == OUTCOME_REMOVED || decision.outcome == OUTCOME_TRASHED;
}

/* Another process may have removed it since the rows were read. */
static bool has_gone_meanwhile(struct sbx *sbx, const char *id)
{
	_cleanup_rows_ struct store_rows rows = { 0 };

	return lacks(sbx->sandboxes_fd, id) &&
	       store_match_sandboxes(sbx->store, id, &rows, NULL) >= 0 && rows.sandbox_count == 0;
}

bool sweep_finds_unused(const struct sweep *sweep, uint64_t last_used_ms)
{
	return (sweep->flags & SBX_SWEEP_OLDER_THAN) &&
	       time_after(last_used_ms, sweep->older_than_ms) <= wall_ms();
}

int sweep_report_add(json_t *report, enum sweep_outcome outcome, const char *id, const char *name,
		     const char *reason)
{
	static const char *const lists[] = {
		[OUTCOME_REMOVED] = "removed", [OUTCOME_TRASHED] = "removed",
		[OUTCOME_TRIMMED] = "trimmed", [OUTCOME_KEPT] = "kept",
		[OUTCOME_FAILED] = "failed",
	};

	if (outcome == OUTCOME_NOT_DUE)
		return 0;
	json_t *entry = json_pack("{so so so sb}", "id", json_text(id), "name", json_text(name),
				  "reason", json_text(reason), "trash", outcome == OUTCOME_TRASHED);
	return json_array_append_new(json_object_get(report, lists[outcome]), entry) < 0 ? -ENOMEM
											 : 0;
}

/* Adds what came of it to @report. Fails only if it cannot do that. */
static int sweep_row(const struct sweep *sweep, const struct sandbox_row *row, json_t *report)
{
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

	return sweep_report_add(report, decision.outcome, row->id, row->name, decision.reason);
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
	_cleanup_json_ json_t *report = json_pack("{sb s[] s[] s[] s[]}", "dry_run", dry_run,
						  "removed", "trimmed", "kept", "failed");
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

	if (!dry_run) {
		removed_delete_all(sbx->state_fd);
		traces_trim(sbx->state_fd);
	}
	r = sweep_sandboxes(&sweep, report, err);
	if (r >= 0)
		r = sweep_trash(&sweep, report, err);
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
