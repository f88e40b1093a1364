/*
 * undo reverses a sandbox's last apply that is not yet undone, from the journal in its undo record:
 * 1. Find the record. It lasts for a day, even if the sandbox is removed.
 * 2. Open the sandbox, in the trash if it is gone, and then lock the base.
 * 3. Refuse if the host has changed any of the paths since.
 * 4. Write the journal's earlier versions to the base. If that fails, write the applied ones again.
 * 5. Make them changes of the workspace again, and remove the record.
 */
#include "common/text.h"
#include "launcher/api/review/finish.h"
#include "launcher/api/review/review.h"
#include "launcher/api/review/survey.h"
#include "launcher/state/base_identity.h"
#include "launcher/state/ids.h"
#include "launcher/state/project.h"

/* How well a record matches a reference. As for sandboxes, an id beats a name, then a prefix. */
enum ref_match {
	MATCH_NONE,
	MATCH_PREFIX,
	MATCH_NAME,
	MATCH_ID,
};

struct record_search {
	const char *ref;
	const char *here;  /* for NEWEST_REF: any record of this directory's project matches... */
	uint64_t since_ms; /* ...unless it is from before the newest sandbox was made */
	struct undo_record best;
	enum ref_match match;
	bool ambiguous;
};

static enum ref_match match_of(const struct undo_record *record, const struct record_search *search)
{
	const char *ref = search->ref;

	if (search->here)
		return record->applied_at_ms >= search->since_ms &&
				       project_holds(record->base, search->here)
			       ? MATCH_NAME
			       : MATCH_NONE;
	if (streq(record->id, ref))
		return MATCH_ID;
	if (record->name && streq(record->name, ref))
		return MATCH_NAME;
	return *ref && sandbox_id_has_prefix(record->id, ref) ? MATCH_PREFIX : MATCH_NONE;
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

	enum ref_match match = match_of(record, search);
	if (match == MATCH_NONE || match < search->match)
		return 0;

	search->ambiguous = match == search->match && match == MATCH_PREFIX &&
			    (search->ambiguous || !streq(record->id, search->best.id));
	if (match > search->match || undo_record_is_later(record, &search->best)) {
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
	_cleanup_free_ char *here = NULL;
	const char *ref = search->ref;

	int r = streq(ref, NEWEST_REF) ? project_directory(dir->sbx, &here, err) : 0;
	if (r < 0)
		return r;

	/* If a sandbox has this name now, it is the one that is meant. */
	if (sbx_find(dir->sbx, ref, &sandbox, NULL) >= 0 && sandbox->spec.name &&
	    streq(sandbox->spec.name, ref))
		search->ref = sandbox->spec.id;
	/* The sandbox of `run --apply` is gone, but it is the one that a bare `undo` means. */
	search->here = here;
	search->since_ms = sandbox ? sandbox->lifetime.created_at_ms : 0;

	r = finish_pending(dir, search->ref, err);
	if (r >= 0)
		r = undo_dir_for_each(dir, true, keep_best_match, search, err);
	search->ref = ref;
	search->here = NULL;
	if (r < 0)
		return r;

	if (search->match == MATCH_NONE)
		return error_set(err, -ENOENT, "'%s' has no apply to undo: each is kept for a day",
				 here && sandbox ? sandbox_label(&sandbox->spec) : ref);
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

struct undo {
	struct undo_dir dir;
	struct record_search search;
	struct sbx_sandbox *sandbox;
	struct workspace_access workspace;
	int base_lock;
	struct held_signals signals;
};

static void undo_clear(struct undo *undo)
{
	closep(&undo->base_lock);
	undo_record_clear(&undo->search.best);
	undo_dir_close(&undo->dir);
	workspace_access_clear(&undo->workspace);
	sandbox_free(undo->sandbox);
	signals_release(&undo->signals);
}

static int prepare(const struct undo_record *record, struct host_update *update,
		   struct sbx_error *err)
{
	int r = open_base_update(record, update, err);
	if (r >= 0)
		r = host_update_prepare(update, BEFORE_APPLY, false, err);
	if (r < 0)
		return r;
	return conflicts_to_error(&update->conflicts,
				  "undo never overwrites a later edit; revert it first", err);
}

/*
 * An undo that a conflict stops must put no empty sandbox in the trash. One whose base has moved
 * does, so that `recover --base` has a sandbox to act on.
 */
static int check_early(const struct undo_record *record, struct sbx_error *err)
{
	_cleanup_host_update_ struct host_update update = HOST_UPDATE_INIT;
	_cleanup_error_ struct sbx_error cause = SBX_ERROR_INIT;

	if (faccessat(record->dir->sbx->sandboxes_fd, record->id, F_OK, 0) == 0)
		return 0;

	_cleanup_close_ int lock = lock_whole_base(record->dir, record->base, record->id, err);
	if (lock < 0)
		return lock;
	if (undo_record_is_current(record) && prepare(record, &update, &cause) == -EEXIST)
		return error_set(err, -EEXIST, "%s", sbx_error_message(&cause));
	return 0;
}

/* Step 2. */
static int lock_all(struct undo *undo, struct sbx_error *err)
{
	const struct undo_record *record = &undo->search.best;

	int r = check_early(record, err);
	if (r >= 0)
		r = open_record_sandbox(record, true, &undo->sandbox, &undo->workspace, err);
	if (r >= 0)
		r = undo->base_lock = lock_whole_base(&undo->dir, record->base, record->id, err);
	if (r < 0)
		return r;

	if (!undo_record_is_current(record) || undo_record_is_superseded(record))
		return error_set(err, -EBUSY,
				 "nothing was undone: another apply or undo of %s came first",
				 undo_record_label(record));
	return 0;
}

/* Steps 3 to 5. */
static int write_and_finish(struct undo *undo, struct sbx_error *err)
{
	_cleanup_host_update_ struct host_update update = HOST_UPDATE_INIT;
	struct undo_record *record = &undo->search.best;

	int r = prepare(record, &update, err);
	if (r >= 0)
		r = writer_edit(&undo->workspace.writer, edit_copy_moved(), NULL, err);
	if (r >= 0 && sandbox_has_running_command(undo->sandbox))
		r = writer_update(&undo->workspace.writer, &record->journal, UNDO_STARTING, err);
	if (r < 0)
		return r;

	signals_hold(&undo->signals, &update);
	r = write_base(&update, record, PHASE_UNDOING, PHASE_UNDONE, err);
	if (record->phase != PHASE_UNDONE)
		return revert(record, r, err);
	return finish_record(record, &undo->workspace, UNDO_DONE, err);
}

int sbx_undo(struct sbx *sbx, const char *ref, struct sbx_changes **ret, struct sbx_error *err)
{
	_cleanup_(undo_clear) struct undo undo = {
		.dir = UNDO_DIR_INIT,
		.search = { .ref = ref, .best = UNDO_RECORD_INIT },
		.base_lock = -1,
	};
	_cleanup_(sbx_changes_freep) struct sbx_changes *list = calloc(1, sizeof(*list));

	int r = list ? undo_dir_open(sbx, true, &undo.dir, err) : error_oom(err);
	if (r >= 0)
		r = find_record(&undo.dir, &undo.search, err);
	if (r >= 0 && list_undone(&undo.search.best.journal, list) < 0)
		r = error_oom(err);
	if (r >= 0)
		r = lock_all(&undo, err);
	if (r >= 0)
		r = write_and_finish(&undo, err);
	if (r < 0)
		return r;

	trash_announce(undo.sandbox);
	*ret = TAKE_PTR(list);
	return 0;
}

static int repoint(struct undo_record *record, void *data, struct sbx_error *err)
{
	const struct sbx_sandbox *sandbox = *(const struct sbx_sandbox **)data;

	return streq(record->id, sandbox->spec.id) ? undo_record_set_sandbox(record, sandbox, err)
						   : 0;
}

int repoint_undo_records(const struct sbx_sandbox *sandbox, struct sbx_error *err)
{
	_cleanup_undo_dir_ struct undo_dir dir = UNDO_DIR_INIT;

	base_identity_save(sandbox);
	int r = undo_dir_open(sandbox->sbx, true, &dir, err);
	if (r < 0)
		return r;

	_cleanup_close_ int lock = wait_for_base(&dir, sandbox->spec.policy->base, err);
	r = lock < 0 ? lock : undo_dir_for_each(&dir, false, repoint, &sandbox, err);
	return r < 0 ? r : undo_dir_for_each(&dir, true, repoint, &sandbox, err);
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

	/* While an apply or undo is under way in its base, the next sweep will do. */
	_cleanup_close_ int lock = -1;
	if (undo_record_read_header(record, NULL) >= 0) {
		lock = undo_dir_lock_base(record->dir, record->base);
		if (lock < 0 || !undo_record_is_current(record))
			return 0;
	}
	expiry->count++;
	return expiry->dry_run ? 0 : undo_record_remove(record, err);
}

int remove_expired_undo_records(struct sbx *sbx, bool dry_run, struct sbx_error *err)
{
	_cleanup_undo_dir_ struct undo_dir dir = UNDO_DIR_INIT;
	struct undo_expiry expiry = { .dry_run = dry_run };

	if (undo_dir_open(sbx, false, &dir, NULL) < 0)
		return 0;

	int r = undo_dir_for_each(&dir, true, expire, &expiry, err);
	return r < 0 ? r : expiry.count;
}
