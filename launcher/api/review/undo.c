/* undo: an apply's record, run backwards; and the end of records that are too old for that. */
#include "common/text.h"
#include "launcher/api/review/base_move.h"
#include "launcher/api/review/recover.h"
#include "launcher/api/review/review.h"
#include "launcher/state/handle.h"

/* How well a record fits a reference. As for sandboxes, an id beats a name and a name a prefix. */
enum fit {
	FIT_NONE,
	FIT_PREFIX,
	FIT_NAME,
	FIT_ID,
};

struct search {
	const char *ref;
	struct undo_record best;
	enum fit fit;
	bool ambiguous;
};

static void search_clear(struct search *search)
{
	record_clear(&search->best);
}

static enum fit fit_of(const struct undo_record *record, const char *ref)
{
	if (streq(record->id, ref))
		return FIT_ID;
	if (record->name && streq(record->name, ref))
		return FIT_NAME;
	return *ref && text_after(record->id, ref) ? FIT_PREFIX : FIT_NONE;
}

/* A name can have served several sandboxes in a day: the last apply counts. */
static int consider(struct undo_record *record, void *data, struct sbx_error *err)
{
	const char *plugin = record->records->sbx->plugin;
	struct search *search = data;
	bool named = streq(record->id, search->ref) && !plugin;

	if (record_is_expired(record))
		return 0;
	int r = record_read(record, named ? err : NULL);
	if (r < 0 || (plugin && !streq(plugin, record->plugin)))
		return named ? r : 0;

	enum fit fit = fit_of(record, search->ref);
	if (fit == FIT_NONE || fit < search->fit)
		return 0;

	search->ambiguous = fit == search->fit && fit == FIT_PREFIX;
	if (fit > search->fit || record->applied_at_ms > search->best.applied_at_ms) {
		record_clear(&search->best);
		search->best = *record;
		search->fit = fit;
		*record = (struct undo_record)RECORD_INIT;
	}
	return 0;
}

static int find_record(const struct undo_records *records, struct search *search,
		       struct sbx_error *err)
{
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = NULL;
	const char *ref = search->ref;

	/* A sandbox that is still there has first claim on its name. */
	if (sbx_find(records->sbx, ref, &sandbox, NULL) >= 0 && sandbox->name &&
	    streq(sandbox->name, ref))
		search->ref = sandbox->spec.id;

	int r = recover_pending(records, search->ref, err);
	if (r >= 0)
		r = records_for_each(records, true, consider, search, err);
	search->ref = ref;
	if (r < 0)
		return r;

	if (search->fit == FIT_NONE)
		return error_set(err, -ENOENT,
				 "'%s' has no apply to undo: only its last one is kept, for a day",
				 ref);
	if (search->ambiguous ||
	    (sandbox && !streq(sandbox->spec.id, search->best.id) && search->fit == FIT_PREFIX))
		return error_set(err, -EINVAL, "'%s' fits several sandboxes: give more of the id",
				 ref);
	return record_read_journal(&search->best, err);
}

static int list_undone(const struct journal *journal, struct sbx_changes *list)
{
	for (size_t i = 0; i < journal->count; i++) {
		const struct journal_entry *entry = &journal->items[i];
		enum sbx_change_kind kind = change_kind_of(entry->sides[SIDE_AFTER].mode,
							   entry->sides[SIDE_BEFORE].mode);

		if (entry_is_change(entry) && entry_moves_host(entry) &&
		    change_list_add(list, kind, entry->path) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int give_up(struct undo_record *record, int code, struct sbx_error *err)
{
	if (record->phase == RECORD_UNDOING && (recover_base(record, SIDE_AFTER, NULL) < 0 ||
						record_move(record, RECORD_KEPT, NULL) < 0))
		return error_prefix(err, code, "the base is partly undone, until sbx next starts");
	return error_prefix(err, code, "nothing was undone");
}

static int undo(struct undo_record *record, const struct view *view, struct sbx_error *err)
{
	_cleanup_base_move_ struct base_move move = BASE_MOVE_INIT;

	int r = base_move_open(record, &move, err);
	if (r >= 0)
		r = base_move_prepare(&move, record, SIDE_BEFORE, 0, err);
	if (r >= 0)
		r = conflicts_to_error(&move.conflicts,
				       "undo never overwrites a later edit; revert it first", err);
	if (r >= 0 && view->tree)
		r = tree_detach(view->tree, err);
	if (r < 0)
		return r;

	r = base_move_run(&move, record, RECORD_UNDOING, RECORD_UNDONE, err);
	return record->phase == RECORD_UNDONE ? finish_undo(record, view, err)
					      : give_up(record, r, err);
}

int sbx_undo(struct sbx *sbx, const char *ref, struct sbx_changes **ret, struct sbx_error *err)
{
	_cleanup_records_ struct undo_records records = RECORDS_INIT;
	_cleanup_(search_clear) struct search search = { .ref = ref, .best = RECORD_INIT };
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = NULL;
	_cleanup_view_ struct view view = VIEW_INIT;
	_cleanup_(sbx_changes_freep) struct sbx_changes *list = calloc(1, sizeof(*list));

	int r = list ? records_open(sbx, true, &records, err) : error_oom(err);
	if (r >= 0)
		r = find_record(&records, &search, err);
	if (r >= 0 && list_undone(&search.best.journal, list) < 0)
		r = error_oom(err);
	if (r >= 0)
		r = record_open_sandbox(&search.best, "undo", &sandbox, &view, err);
	if (r >= 0)
		r = undo(&search.best, &view, err);
	if (r < 0)
		return r;

	*ret = TAKE_PTR(list);
	return 0;
}

struct expiry {
	bool dry_run;
	int count;
};

static int expire(struct undo_record *record, void *data, struct sbx_error *err)
{
	struct expiry *expiry = data;

	if (!record_is_expired(record))
		return 0;
	expiry->count++;
	return expiry->dry_run ? 0 : record_remove(record, err);
}

int review_expire_undo(struct sbx *sbx, bool dry_run, struct sbx_error *err)
{
	_cleanup_records_ struct undo_records records = RECORDS_INIT;
	struct expiry expiry = { .dry_run = dry_run };

	/* There are none, or an apply is under way and the next sweep will do. */
	if (records_open(sbx, false, &records, NULL) < 0)
		return 0;

	int r = records_for_each(&records, true, expire, &expiry, err);
	return r < 0 ? r : expiry.count;
}
