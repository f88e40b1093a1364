/* An apply that was cut short is taken back, and an undo is finished: both end at the old tree. */
#include "launcher/api/review/recover.h"

#include "common/text.h"
#include "fs/change/settle.h"
#include "launcher/api/review/base_move.h"
#include "launcher/api/review/review.h"
#include "launcher/state/handle.h"

int recover_base(const struct undo_record *record, enum journal_side side, struct sbx_error *err)
{
	_cleanup_base_move_ struct base_move move = BASE_MOVE_INIT;

	int r = base_move_open(record, &move, err);
	if (r >= 0)
		r = base_move_prepare(&move, record, side, TRANSFER_RESUME, err);
	return r < 0 ? r : transfer_run(move.transfer, &record->records->sbx->reporter, err);
}

static enum base_nature nature_of(const struct view *view)
{
	return view->spec->policy->base_kind == BASE_REVISION ? BASE_IS_FROZEN : BASE_IS_APPLIED_TO;
}

int finish_apply(struct undo_record *record, const struct view *view, struct sbx_error *err)
{
	int r = view->tree ? settle_applied(view->tree, nature_of(view), &record->journal, err) : 0;

	return r < 0 ? r : record_move(record, RECORD_KEPT, err);
}

int finish_taking_back(struct undo_record *record, const struct view *view, struct sbx_error *err)
{
	int r = view->tree ? settle_taken_back(view->tree, &record->journal, err) : 0;

	return r < 0 ? r : record_remove(record, err);
}

int finish_undo(struct undo_record *record, const struct view *view, struct sbx_error *err)
{
	int r = view->tree ? settle_undone(view->tree, nature_of(view), &record->journal, err) : 0;

	if (r < 0)
		return error_prefix(err, r, "the base is as it was, but %s lacks its changes yet",
				    record->id);
	return record_remove(record, err);
}

int record_open_sandbox(const struct undo_record *record, const char *verb,
			struct sbx_sandbox **out, struct view *view, struct sbx_error *err)
{
	_cleanup_error_ struct sbx_error cause = SBX_ERROR_INIT;

	int r = sandbox_load(record->records->sbx, record->id, out, &cause);
	if (r == -ENOENT)
		return 0;
	if (r < 0)
		return error_set(err, r, "%s", sbx_error_message(&cause));
	return view_open_exclusive(*out, verb, NULL, SBX_CHANGE_IGNORED, view, err);
}

static const struct ending {
	bool moves_base;
	int (*finish)(struct undo_record *record, const struct view *view, struct sbx_error *err);
	const char *what;
} endings[] = {
	[RECORD_APPLYING] = { true, finish_taking_back, "took back an interrupted apply" },
	[RECORD_APPLIED] = { false, finish_apply, "finished an interrupted apply" },
	[RECORD_UNDOING] = { true, finish_undo, "finished an interrupted undo" },
	[RECORD_UNDONE] = { false, finish_undo, "finished an interrupted undo" },
};

/* The base comes first: it must be whole even if the sandbox cannot be had now. */
static int resume(struct undo_record *record, struct sbx_error *err)
{
	const struct ending *ending = &endings[record->phase];
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = NULL;
	_cleanup_view_ struct view view = VIEW_INIT;

	int r = record_read_journal(record, err);
	if (r >= 0 && ending->moves_base)
		r = recover_base(record, SIDE_BEFORE, err);
	if (r >= 0 && record->phase == RECORD_UNDOING)
		r = record_move(record, RECORD_UNDONE, err);
	if (r >= 0)
		r = record_open_sandbox(record, "recover", &sandbox, &view, err);
	if (r >= 0)
		r = ending->finish(record, &view, err);
	if (r >= 0)
		report_notice(&record->records->sbx->reporter, "%s of %s", ending->what,
			      record->id);
	return r;
}

static int recover_one(struct undo_record *record, void *data, struct sbx_error *err)
{
	_cleanup_error_ struct sbx_error cause = SBX_ERROR_INIT;
	const struct sbx *sbx = record->records->sbx;
	const char *const *wanted_id = data;

	if (record->phase == RECORD_DRAFT || record->phase == RECORD_TRASH) {
		record_remove(record, NULL);
		return 0;
	}

	int r = record_read(record, &cause);
	if (r >= 0 && sbx->plugin && !streq(sbx->plugin, record->plugin))
		return 0;
	if (r >= 0)
		r = resume(record, &cause);
	/* The base may be on a disk that comes back, but is not waited for for ever. */
	if (r == -ENOENT && record_is_expired(record))
		r = record_remove(record, NULL);
	if (r >= 0)
		return 0;

	if (*wanted_id && streq(*wanted_id, record->id))
		return error_set(err, -EBUSY, "an interrupted apply or undo of %s comes first: %s",
				 record->id, sbx_error_message(&cause));
	report_notice(&sbx->reporter, "warning: cannot yet recover an apply or undo of %s: %s",
		      record->id, sbx_error_message(&cause));
	return 0;
}

int recover_pending(const struct undo_records *records, const char *id, struct sbx_error *err)
{
	return records_for_each(records, false, recover_one, &id, err);
}

void review_recover(struct sbx *sbx)
{
	_cleanup_records_ struct undo_records records = RECORDS_INIT;

	/* If another holds the records, what is pending is under way. */
	if (records_any_pending(sbx) && records_open(sbx, false, &records, NULL) >= 0)
		recover_pending(&records, NULL, NULL);
}
