/*
 * A crash leaves an undo record in a pending phase, and the next sbx call finishes it. If the base
 * may be partly written, by an apply or by an undo, it is put back as it was before the apply. Then
 * the workspace is updated, as the interrupted call would have done.
 */
#include "launcher/api/review/finish.h"

#include "common/text.h"
#include "launcher/api/review/review.h"
#include "launcher/state/description.h"

int open_base_update(const struct undo_record *record, struct host_update *out,
		     struct sbx_error *err)
{
	return host_update_open(record->base, &record->journal, &record->dir->sbx->reporter, out,
				err);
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

int finish_record(struct undo_record *record, const struct workspace_access *workspace,
		  enum host_outcome outcome, struct sbx_error *err)
{
	int r = 0;

	if (workspace->tree)
		r = workspace_update(workspace->tree,
				     workspace->spec->policy->base_kind == BASE_REVISION,
				     &record->journal, outcome, err);
	if (r < 0 && outcome == UNDO_DONE)
		return error_prefix(err, r, "the base is as it was, but %s lacks its changes yet",
				    record->id);
	if (r < 0)
		return r;
	if (outcome == APPLY_DONE)
		return undo_record_set_phase(record, PHASE_KEPT, err);
	return undo_record_remove(record, err);
}

int open_record_sandbox(const struct undo_record *record, const char *verb,
			struct sbx_sandbox **out, struct workspace_access *workspace,
			struct sbx_error *err)
{
	_cleanup_error_ struct sbx_error cause = SBX_ERROR_INIT;

	int r = sandbox_load(record->dir->sbx, record->id, out, &cause);
	if (r == -ENOENT)
		return 0;
	if (r < 0)
		return error_set(err, r, "%s", sbx_error_message(&cause));
	return workspace_open_exclusive(*out, verb, NULL, SBX_CHANGE_IGNORED, workspace, err);
}

static const struct crash_recovery {
	bool repairs_base;
	enum host_outcome outcome;
	const char *notice;
} recoveries[] = {
	[PHASE_APPLYING] = { true, APPLY_REVERTED, "took back an interrupted apply" },
	[PHASE_APPLIED] = { false, APPLY_DONE, "finished an interrupted apply" },
	[PHASE_UNDOING] = { true, UNDO_DONE, "finished an interrupted undo" },
	[PHASE_UNDONE] = { false, UNDO_DONE, "finished an interrupted undo" },
};

/* The base comes first: it must be repaired even if the sandbox cannot be opened now. */
static int finish_interrupted(struct undo_record *record, struct sbx_error *err)
{
	const struct crash_recovery *recovery = &recoveries[record->phase];
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = NULL;
	_cleanup_workspace_ struct workspace_access workspace = { 0 };

	int r = undo_record_read_journal(record, err);
	if (r >= 0 && recovery->repairs_base)
		r = repair_base(record, BEFORE_APPLY, err);
	if (r >= 0 && record->phase == PHASE_UNDOING)
		r = undo_record_set_phase(record, PHASE_UNDONE, err);
	if (r >= 0)
		r = open_record_sandbox(record, "recover", &sandbox, &workspace, err);
	if (r >= 0)
		r = finish_record(record, &workspace, recovery->outcome, err);
	if (r >= 0)
		report_notice(&record->dir->sbx->reporter, "%s of %s", recovery->notice,
			      record->id);
	return r;
}

static int finish_one(struct undo_record *record, void *data, struct sbx_error *err)
{
	_cleanup_error_ struct sbx_error cause = SBX_ERROR_INIT;
	const struct sbx *sbx = record->dir->sbx;
	const char *const *wanted_id = data;

	if (record->phase == PHASE_DRAFT || record->phase == PHASE_REMOVING) {
		undo_record_remove(record, NULL);
		return 0;
	}

	int r = undo_record_read_header(record, &cause);
	if (r >= 0 && sbx->plugin && !streq(sbx->plugin, record->plugin))
		return 0;
	if (r >= 0)
		r = finish_interrupted(record, &cause);
	/* A missing base may be on a disk that comes back, so wait until the record expires. */
	if (r == -ENOENT && undo_record_is_expired(record))
		r = undo_record_remove(record, NULL);
	if (r >= 0)
		return 0;

	if (*wanted_id && streq(*wanted_id, record->id))
		return error_set(err, -EBUSY, "an interrupted apply or undo of %s comes first: %s",
				 record->id, sbx_error_message(&cause));
	report_notice(&sbx->reporter, "warning: cannot yet recover an apply or undo of %s: %s",
		      record->id, sbx_error_message(&cause));
	return 0;
}

int finish_pending(const struct undo_dir *dir, const char *id, struct sbx_error *err)
{
	return undo_dir_for_each(dir, false, finish_one, &id, err);
}

void finish_crashed_applies(struct sbx *sbx)
{
	_cleanup_undo_dir_ struct undo_dir dir = UNDO_DIR_INIT;

	/* If undo/ is locked, the pending record belongs to an apply or undo that still runs. */
	if (undo_dir_has_pending(sbx) && undo_dir_open(sbx, false, &dir, NULL) >= 0)
		finish_pending(&dir, NULL, NULL);
}
