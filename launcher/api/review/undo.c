/*
 * undo reverses a sandbox's last apply, from the journal in its undo record:
 * 1. Find the record. It lasts for a day, even if the sandbox is removed.
 * 2. Refuse if the host has changed any of the paths since.
 * 3. Write the journal's earlier versions to the base. If that fails, write the applied ones again.
 * 4. Make them changes of the workspace again, and remove the record.
 */
#include "common/text.h"
#include "launcher/api/review/finish.h"
#include "launcher/api/review/review.h"

/* How well a record matches a reference. As for sandboxes, an id beats a name, then a prefix. */
enum ref_match {
	MATCH_NONE,
	MATCH_PREFIX,
	MATCH_NAME,
	MATCH_ID,
};

struct record_search {
	const char *ref;
	struct undo_record best;
	enum ref_match match;
	bool ambiguous;
};

static void search_clear(struct record_search *search)
{
	undo_record_clear(&search->best);
}

static enum ref_match match_of(const struct undo_record *record, const char *ref)
{
	if (streq(record->id, ref))
		return MATCH_ID;
	if (record->name && streq(record->name, ref))
		return MATCH_NAME;
	return *ref && text_after(record->id, ref) ? MATCH_PREFIX : MATCH_NONE;
}

/* Keeps the best match. If several sandboxes had the same name, that is the latest apply. */
static int keep_best_match(struct undo_record *record, void *data, struct sbx_error *err)
{
	const char *plugin = record->dir->sbx->plugin;
	struct record_search *search = data;
	bool named = streq(record->id, search->ref) && !plugin;

	if (undo_record_is_expired(record))
		return 0;
	int r = undo_record_read_header(record, named ? err : NULL);
	if (r < 0 || (plugin && !streq(plugin, record->plugin)))
		return named ? r : 0;

	enum ref_match match = match_of(record, search->ref);
	if (match == MATCH_NONE || match < search->match)
		return 0;

	search->ambiguous = match == search->match && match == MATCH_PREFIX;
	if (match > search->match || record->applied_at_ms > search->best.applied_at_ms) {
		undo_record_clear(&search->best);
		search->best = *record;
		search->match = match;
		*record = (struct undo_record)UNDO_RECORD_INIT;
	}
	return 0;
}

static int find_record(const struct undo_dir *dir, struct record_search *search,
		       struct sbx_error *err)
{
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = NULL;
	const char *ref = search->ref;

	/* If a sandbox has this name now, it is the one that is meant. */
	if (sbx_find(dir->sbx, ref, &sandbox, NULL) >= 0 && sandbox->name &&
	    streq(sandbox->name, ref))
		search->ref = sandbox->spec.id;

	int r = finish_pending(dir, search->ref, err);
	if (r >= 0)
		r = undo_dir_for_each(dir, true, keep_best_match, search, err);
	search->ref = ref;
	if (r < 0)
		return r;

	if (search->match == MATCH_NONE)
		return error_set(err, -ENOENT,
				 "'%s' has no apply to undo: only its last one is kept, for a day",
				 ref);
	if (search->ambiguous ||
	    (sandbox && !streq(sandbox->spec.id, search->best.id) && search->match == MATCH_PREFIX))
		return error_set(err, -EINVAL, "'%s' fits several sandboxes: give more of the id",
				 ref);
	return undo_record_read_journal(&search->best, err);
}

static int list_undone(const struct journal *journal, struct sbx_changes *list)
{
	for (size_t i = 0; i < journal->count; i++) {
		const struct journal_entry *entry = &journal->items[i];
		enum sbx_change_kind kind = change_kind_of(entry->after.mode, entry->before.mode);

		if (entry_is_change(entry) && entry_changes_host(entry) &&
		    change_list_add(list, kind, entry->path) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int revert(struct undo_record *record, int code, struct sbx_error *err)
{
	if (record->phase == PHASE_UNDOING && (repair_base(record, AFTER_APPLY, NULL) < 0 ||
					       undo_record_set_phase(record, PHASE_KEPT, NULL) < 0))
		return error_prefix(err, code, "the base is partly undone, until sbx next starts");
	return error_prefix(err, code, "nothing was undone");
}

static int undo(struct undo_record *record, const struct workspace_access *workspace,
		struct sbx_error *err)
{
	_cleanup_host_update_ struct host_update update = HOST_UPDATE_INIT;

	int r = open_base_update(record, &update, err);
	if (r >= 0)
		r = host_update_prepare(&update, BEFORE_APPLY, false, err);
	if (r >= 0)
		r = conflicts_to_error(&update.conflicts,
				       "undo never overwrites a later edit; revert it first", err);
	if (r >= 0 && workspace->tree)
		r = tree_copy_moved(workspace->tree, err);
	if (r < 0)
		return r;

	r = write_base(&update, record, PHASE_UNDOING, PHASE_UNDONE, err);
	if (record->phase != PHASE_UNDONE)
		return revert(record, r, err);
	return finish_record(record, workspace, UNDO_DONE, err);
}

int sbx_undo(struct sbx *sbx, const char *ref, struct sbx_changes **ret, struct sbx_error *err)
{
	_cleanup_undo_dir_ struct undo_dir dir = UNDO_DIR_INIT;
	_cleanup_(search_clear) struct record_search search = { .ref = ref,
								.best = UNDO_RECORD_INIT };
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = NULL;
	_cleanup_workspace_ struct workspace_access workspace = { 0 };
	_cleanup_(sbx_changes_freep) struct sbx_changes *list = calloc(1, sizeof(*list));

	int r = list ? undo_dir_open(sbx, true, &dir, err) : error_oom(err);
	if (r >= 0)
		r = find_record(&dir, &search, err);
	if (r >= 0 && list_undone(&search.best.journal, list) < 0)
		r = error_oom(err);
	if (r >= 0)
		r = open_record_sandbox(&search.best, "undo", &sandbox, &workspace, err);
	if (r >= 0)
		r = undo(&search.best, &workspace, err);
	if (r < 0)
		return r;

	*ret = TAKE_PTR(list);
	return 0;
}

struct undo_expiry {
	bool dry_run;
	int count;
};

static int expire(struct undo_record *record, void *data, struct sbx_error *err)
{
	struct undo_expiry *expiry = data;

	if (!undo_record_is_expired(record))
		return 0;
	expiry->count++;
	return expiry->dry_run ? 0 : undo_record_remove(record, err);
}

int remove_expired_undo_records(struct sbx *sbx, bool dry_run, struct sbx_error *err)
{
	_cleanup_undo_dir_ struct undo_dir dir = UNDO_DIR_INIT;
	struct undo_expiry expiry = { .dry_run = dry_run };

	/* There are none, or an apply is under way and the next sweep will do. */
	if (undo_dir_open(sbx, false, &dir, NULL) < 0)
		return 0;

	int r = undo_dir_for_each(&dir, true, expire, &expiry, err);
	return r < 0 ? r : expiry.count;
}
