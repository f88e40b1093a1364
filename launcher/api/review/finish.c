/*
 * A crash leaves an undo record in a pending phase, and the next sbx call finishes it. If the base
 * may be partly written, by an apply or by an undo, it is put back as it was before the apply. Then
 * the workspace is updated, as the interrupted call would have done.
 */
#include "launcher/api/review/finish.h"

#include "common/clock.h"
#include "common/path.h"
#include "common/text.h"
#include "fs/change/host_dir.h"
#include "launcher/api/review/review.h"
#include "launcher/api/review/survey.h"
#include "launcher/api/workspace/callers.h"
#include "launcher/state/base_identity.h"
#include "launcher/state/description.h"
#include "launcher/state/trash.h"

enum {
	LOCK_PAUSE_MS = 10,
};

int wait_for_base(const struct undo_dir *dir, const char *base, struct sbx_error *err)
{
	int fd = undo_dir_lock_base(dir, base);

	if (fd == -EBUSY)
		report_notice(&dir->sbx->reporter, "waiting for another apply or undo in '%s'",
			      base);
	for (bool named = false; fd == -EBUSY;) {
		named = named || callers_report_suspended(dir->locks, &dir->sbx->reporter);
		sleep_ms(LOCK_PAUSE_MS);
		fd = stop_signal_is_pending() ? -EINTR : undo_dir_lock_base(dir, base);
	}
	if (fd < 0)
		return error_errno(err, fd, "cannot lock the base '%s'", base);
	caller_show(fd);
	return fd;
}

void signals_hold(struct held_signals *held, struct host_update *update)
{
	stop_signals_block(&held->set);
	held->holding = true;
	update->interruptible = true;
}

void signals_release(struct held_signals *held)
{
	if (held->holding)
		pthread_sigmask(SIG_UNBLOCK, &held->set, NULL);
}

static int error_base_moved(const struct undo_record *record, struct sbx_error *err)
{
	return error_prefix(err, -ENOENT,
			    "if the base has moved, say where with `sbxctl recover %s --base DIR`",
			    record->id);
}

/* Whether the host has the bytes that the sandbox started from, or left, at the entry's path. */
static bool shares_file(const struct journal *journal, const struct journal_entry *entry,
			int root_fd)
{
	_cleanup_content_ struct content host = CONTENT_INIT;
	struct stat status;

	return content_on_host(root_fd, entry->path, &host, &status) >= 0 && host.bytes.size > 0 &&
	       (journal_matches(journal, &entry->original, &host) > 0 ||
		journal_matches(journal, &entry->sandbox, &host) > 0);
}

int check_same_project(const struct undo_record *record, uint32_t identity, int root_fd,
		       struct sbx_error *err)
{
	const struct journal *journal = &record->journal;

	if (identity == 0 || journal->count == 0 || identity == directory_identity(record->base))
		return 0;
	for (size_t i = 0; i < journal->count; i++)
		if (shares_file(journal, &journal->items[i], root_fd))
			return 0;

	error_set(err, -ENOENT, "nothing was written, since another directory is now at '%s'",
		  record->base);
	return error_base_moved(record, err);
}

int open_base_update(const struct undo_record *record, struct host_update *out,
		     struct sbx_error *err)
{
	int r = host_update_open(record->base, &record->journal, &record->dir->sbx->reporter, out,
				 err);
	if (r == -ENOENT)
		return error_base_moved(record, err);
	return r < 0 ? r : check_same_project(record, record->base_identity, out->root_fd, err);
}

int write_base(const struct host_update *update, struct undo_record *record, enum undo_phase during,
	       enum undo_phase after, struct sbx_error *err)
{
	int r = undo_record_set_phase(record, during, err);
	if (r >= 0)
		r = host_update_run(update, err);
	return r < 0 ? r : undo_record_set_phase(record, after, err);
}

int repair_base(const struct undo_record *record, enum host_state to, struct sbx_error *err)
{
	_cleanup_host_update_ struct host_update update = HOST_UPDATE_INIT;

	int r = open_base_update(record, &update, err);
	if (r >= 0)
		r = host_update_prepare(&update, to, true, err);
	return r < 0 ? r : host_update_run(&update, err);
}

int finish_record(struct undo_record *record, struct workspace_access *workspace,
		  enum host_outcome outcome, struct sbx_error *err)
{
	int r = 0;

	if (workspace->writer.sandbox)
		r = writer_update(&workspace->writer, &record->journal, outcome, err);
	if (r < 0 && outcome == UNDO_DONE)
		return error_prefix(err, r, "the base is as it was, but %s lacks its changes yet",
				    undo_record_label(record));
	if (r < 0)
		return r;
	if (outcome == APPLY_DONE || outcome == APPLY_RESUMED)
		return undo_record_set_phase(record, PHASE_KEPT, err);
	return undo_record_remove(record, err);
}

static int open_in_trash(const struct undo_record *record, struct sbx_sandbox **ret,
			 struct sbx_error *err)
{
	_cleanup_free_ char *description = NULL;

	int r = undo_record_read_description(record, &description, err);
	if (r < 0)
		return r;

	const struct trash_origin origin = {
		.id = record->id,
		.description = description,
		.name = record->name,
		.plugin = record->plugin,
		.base = record->base,
	};
	return trash_open_for_work(record->dir->sbx, &origin, ret, err);
}

int open_record_sandbox(const struct undo_record *record, bool for_undo, struct sbx_sandbox **out,
			struct workspace_access *workspace, struct sbx_error *err)
{
	_cleanup_error_ struct sbx_error cause = SBX_ERROR_INIT;

	int r = for_undo ? open_in_trash(record, out, &cause)
			 : sandbox_load(record->dir->sbx, record->id, out, &cause);
	if (r == -ENOENT && !for_undo)
		return 0;
	if (r < 0)
		return error_set(err, r, "%s", sbx_error_message(&cause));
	return workspace_open_writer(*out, NULL, SBX_CHANGE_IGNORED, workspace, err);
}

static const struct crash_recovery {
	enum host_outcome outcome;
	const char *notice;
} recoveries[] = {
	[PHASE_REVERTED] = { APPLY_REVERTED, "took back an interrupted apply" },
	[PHASE_APPLIED] = { APPLY_RESUMED, "finished an interrupted apply" },
	[PHASE_UNDONE] = { UNDO_DONE, "finished an interrupted undo" },
};

/* Reads the journal, and puts back a base that is partly written. The caller holds its lock. */
static int make_base_whole(struct undo_record *record, struct sbx_error *err)
{
	int r = undo_record_read_journal(record, err);
	if (r < 0 || (record->phase != PHASE_APPLYING && record->phase != PHASE_UNDOING))
		return r;

	r = repair_base(record, BEFORE_APPLY, err);
	if (r < 0)
		return r;
	return undo_record_set_phase(
		record, record->phase == PHASE_UNDOING ? PHASE_UNDONE : PHASE_REVERTED, err);
}

static int lock_record(const struct undo_record *record, bool wait, struct sbx_error *err)
{
	if (wait)
		return wait_for_base(record->dir, record->base, err);

	int fd = undo_dir_lock_base(record->dir, record->base);
	return fd < 0 && fd != -EBUSY ? error_errno(err, fd, "cannot lock its base") : fd;
}

/*
 * The base comes first: it must be repaired even if the sandbox cannot be opened now. If its lock
 * is held, the record's process still runs, or another will repair the base before it writes.
 */
static int finish_interrupted(struct undo_record *record, bool wait, struct sbx_error *err)
{
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = NULL;
	_cleanup_workspace_ struct workspace_access workspace = { 0 };
	_cleanup_close_ int lock = lock_record(record, wait, err);

	if (lock < 0 || !undo_record_is_current(record))
		return lock == -EBUSY ? 0 : lock;
	int r = make_base_whole(record, err);
	if (r < 0)
		return r;
	closep(&lock);

	const struct crash_recovery *recovery = &recoveries[record->phase];
	r = open_record_sandbox(record, recovery->outcome == UNDO_DONE, &sandbox, &workspace, err);
	if (r < 0)
		return r;
	lock = lock_record(record, wait, err);
	if (lock < 0 || !undo_record_is_current(record))
		return lock == -EBUSY ? 0 : lock;

	r = finish_record(record, &workspace, recovery->outcome, err);
	if (r < 0)
		return r;
	report_notice(&record->dir->sbx->reporter, "%s of %s", recovery->notice,
		      undo_record_label(record));
	if (sandbox)
		trash_announce(sandbox);
	return 0;
}

static int finish_one(struct undo_record *record, void *data, struct sbx_error *err)
{
	_cleanup_error_ struct sbx_error cause = SBX_ERROR_INIT;
	const struct sbx *sbx = record->dir->sbx;
	const char *const *wanted_id = data;
	bool wanted = *wanted_id && streq(*wanted_id, record->id);

	int r = undo_record_read_header(record, &cause);
	if (r >= 0 && sbx->plugin && !streq(sbx->plugin, record->plugin))
		return 0;
	if (r >= 0)
		r = finish_interrupted(record, wanted, &cause);
	/* A missing base may be on a disk that comes back, so wait until the record expires. */
	if (r == -ENOENT && undo_record_is_expired(record))
		r = undo_record_remove(record, NULL);
	if (r >= 0 || !undo_record_is_current(record))
		return 0;

	if (wanted)
		return error_set(err, -EBUSY, "an interrupted apply or undo of %s comes first: %s",
				 undo_record_label(record), sbx_error_message(&cause));
	report_notice(&sbx->reporter, "warning: cannot yet recover an apply or undo of %s: %s",
		      undo_record_label(record), sbx_error_message(&cause));
	return 0;
}

int finish_pending(const struct undo_dir *dir, const char *id, struct sbx_error *err)
{
	return undo_dir_for_each(dir, false, finish_one, &id, err);
}

struct locked_base {
	const char *path;
	const char *id;
};

static int repair_if_overlapping(struct undo_record *record, void *data, struct sbx_error *err)
{
	const struct locked_base *base = data;

	if (undo_record_read_header(record, NULL) < 0 || !path_overlaps(record->base, base->path))
		return 0;

	int r = make_base_whole(record, err);
	if (streq(record->id, base->id))
		return error_set(err, -EBUSY,
				 "another apply or undo of %s was interrupted just now: try again",
				 undo_record_label(record));
	/* A base that is no longer there is not the one that is about to be written. */
	if (r < 0 && r != -ENOENT && r != -EBADMSG)
		return error_prefix(err, r, "an interrupted apply or undo of %s comes first",
				    undo_record_label(record));
	return 0;
}

int lock_whole_base(const struct undo_dir *dir, const char *base, const char *id,
		    struct sbx_error *err)
{
	_cleanup_close_ int lock = wait_for_base(dir, base, err);
	struct locked_base locked = { base, id };

	int r = lock < 0 ? lock
			 : undo_dir_for_each(dir, false, repair_if_overlapping, &locked, err);
	return r < 0 ? r : take_fd(&lock);
}

void finish_crashed_applies(struct sbx *sbx)
{
	_cleanup_undo_dir_ struct undo_dir dir = UNDO_DIR_INIT;

	if (undo_dir_has_pending(sbx) && undo_dir_open(sbx, false, &dir, NULL) >= 0)
		finish_pending(&dir, NULL, NULL);
}
