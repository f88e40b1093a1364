/*
 * apply writes a sandbox's changes to the base, all or none of them:
 * 1. Open the writer, then lock the base, and collect the changes of one instant.
 * 2. Merge each change with what the host has now, into the journal of a draft undo record.
 * 3. Stop if there is a conflict or a safety check refuses. A dry run ends here too.
 * 4. Save the journal, and write the base from it. If that fails or a signal comes, put it back.
 * 5. Drop the applied changes from the workspace, and keep the record for undo.
 * The record's phase tells how far this got, so finish.c can take over after a crash.
 */
#include "launcher/api/review/apply.h"

#include "common/text.h"
#include "fs/change/delivery.h"
#include "fs/change/shown.h"
#include "fs/change/sorted.h"
#include "launcher/api/review/finish.h"
#include "launcher/host/git/query.h"
#include "launcher/state/base_identity.h"

struct apply {
	struct sbx_sandbox *sandbox;
	int64_t checkpoint;
	const struct chosen_changes *chosen; /* NULL: all that the pathspecs select */
	unsigned flags;
	struct undo_dir undo_dir;
	struct workspace_access workspace;
	int base_lock;
	struct held_signals signals;
	struct undo_record record;
	struct host_update update;
	struct sbx_changes *listed;

	struct host_dir host;
	char *hooks_path;
	struct safety_check check;
	struct journal_builder builder;
	struct delivery delivery;
};

static void apply_clear(struct apply *apply)
{
	delivery_clear(&apply->delivery);
	strv_clear(&apply->builder.directories);
	host_tool_rules_free(apply->check.rules);
	free(apply->hooks_path);
	host_dir_clear(&apply->host);
	sbx_changes_free(apply->listed);
	host_update_clear(&apply->update);
	undo_record_clear(&apply->record);
	closep(&apply->base_lock);
	undo_dir_close(&apply->undo_dir);
	workspace_access_clear(&apply->workspace);
	signals_release(&apply->signals);
}

static int check_base(const struct sandbox_spec *spec, struct sbx_error *err)
{
	if (spec->policy->base_kind == BASE_EMPTY)
		return error_set(
			err, -EINVAL,
			"%s started empty, so there is no base to apply to: use diff or read",
			sandbox_label(spec));
	if (access(spec->policy->base, F_OK) < 0 && errno == ENOENT)
		return error_set(err, -ENOENT,
				 "the base '%s' is gone: if it has moved, say where with `sbxctl "
				 "recover %s --base DIR`",
				 spec->policy->base, sandbox_label(spec));
	if (spec->repository && !spec->repository->work_tree)
		return error_set(
			err, -EINVAL,
			"the base of %s is a bare repository, with no work tree to apply to: "
			"use diff or fetch",
			sandbox_label(spec));
	return 0;
}

/*
 * @running: whether a command ran while the changes were collected. At the end of a run nothing
 * can swap a file any more, and the warning comes before the question.
 */
static int refuse_unshown(const struct apply *apply, bool running, struct sbx_error *err)
{
	const struct workspace_access *workspace = &apply->workspace;
	_cleanup_strv_ struct strv changed = { 0 };
	_cleanup_shown_ struct shown shown = { 0 };

	int r = shown_init(&shown, err);
	if (r >= 0)
		r = shown_load(&shown, apply->sandbox->dir_fd, err);
	if (r >= 0 && (running || shown.by_running))
		r = shown_find_changed(&shown, workspace->tree, &workspace->changes,
				       policy_workspace_path(workspace->spec->policy), &changed,
				       err);
	if (r < 0 || changed.count == 0)
		return r;

	_cleanup_free_ char *names = paths_summary(&changed);
	if (!names)
		return error_oom(err);
	if (!running && (apply->flags & SBX_APPLY_AS_RUN)) {
		report_notice(&apply->sandbox->sbx->reporter,
			      "warning: changed since the last diff: %s", names);
		return 0;
	}
	return error_set(
		err, -EBUSY,
		"nothing was applied: changed since the last diff: %s; run `sbxctl diff %s` "
		"again, or apply a state that you have read with --checkpoint N",
		names, sandbox_label(workspace->spec));
}

/* A dry run only reads the sandbox, so it needs no writer. */
static int collect(struct apply *apply, const char *const *pathspecs, struct sbx_error *err)
{
	struct sbx_sandbox *sandbox = apply->sandbox;
	struct workspace_access *workspace = &apply->workspace;
	const struct sandbox_spec *spec = &sandbox->spec;
	unsigned flags = apply->flags | MARK_IGNORED;
	int r = 0;

	if (!(flags & SBX_APPLY_DRY_RUN))
		r = workspace_open_writer(sandbox, pathspecs, flags, workspace, err);
	if (r >= 0)
		r = apply->base_lock =
			lock_whole_base(&apply->undo_dir, spec->policy->base, spec->id, err);
	if (r < 0)
		return r;

	const struct checkpoint_range range = { SBX_NO_CHECKPOINT, apply->checkpoint };
	bool was_running = sandbox_has_running_command(sandbox);
	if (flags & SBX_APPLY_DRY_RUN)
		r = workspace_read_between(spec, range, pathspecs, flags, workspace, err);
	else if ((r = workspace_open_instant(workspace, apply->checkpoint, err)) >= 0)
		r = changes_collect(workspace->tree, &workspace->selection, &workspace->changes,
				    err);
	if (r < 0)
		return r;
	if (apply->checkpoint >= 0)
		return checkpoint_warn_left_out(sandbox, apply->checkpoint, err);
	if (apply->chosen)
		return 0;
	return refuse_unshown(apply, was_running || sandbox_has_running_command(sandbox), err);
}

/* Opens the base and a draft record, and what works on those. */
static int start_draft(struct apply *apply, struct sbx_error *err)
{
	const struct repository *repository = apply->sandbox->spec.repository;

	int r = undo_record_create(&apply->undo_dir, apply->sandbox, &apply->record, err);
	if (r >= 0)
		r = open_base_update(&apply->record, &apply->update, err);
	if (r >= 0 && repository)
		r = repository_hooks_path(repository, &apply->hooks_path, err);
	if (r < 0)
		return r;

	apply->host = host_dir_init(apply->update.root_fd, apply->update.cursor);
	apply->check = (struct safety_check){
		.journal = &apply->record.journal,
		.root_fd = apply->update.root_fd,
		.root_path = apply->record.base,
		.hooks_path = apply->hooks_path,
		.reporter = &apply->sandbox->sbx->reporter,
		.rules = host_tool_rules_new(),
	};
	apply->builder = (struct journal_builder){
		.tree = apply->workspace.tree,
		.host = &apply->host,
		.markers = apply->flags & SBX_APPLY_MARKERS,
		.as_run = apply->flags & SBX_APPLY_AS_RUN,
		.journal = &apply->record.journal,
		.conflicts = &apply->update.conflicts,
		.listed = apply->listed,
	};
	apply->delivery = (struct delivery){
		.builder = &apply->builder,
		.selection = &apply->workspace.selection,
		.check = &apply->check,
	};
	return apply->check.rules ? 0 : error_oom(err);
}

/* An apply of some of the changes must not make them look newer than those that were applied. */
static int add_applied_earlier(struct undo_record *earlier, void *data, struct sbx_error *err)
{
	struct apply *apply = data;
	struct journal *journal = &apply->record.journal;

	if (!streq(earlier->id, apply->record.id) || undo_record_read_journal(earlier, NULL) < 0)
		return 0;

	for (size_t i = 0; i < earlier->journal.count; i++) {
		const struct journal_entry *entry = &earlier->journal.items[i];

		if (S_ISREG(entry->after.mode) && !entry->ignored &&
		    !sorted_find(SORTED(journal), entry->path) &&
		    journal_add_rewritten(journal, entry->path, entry->sandbox_mtime) < 0)
			return error_oom(err);
	}
	return 0;
}

/* A file that a command has put back since it was chosen is to be written, and not only touched. */
static int keep_only_chosen(struct apply *apply, struct sbx_error *err)
{
	struct changes *changes = &apply->workspace.changes;
	struct journal *journal = &apply->record.journal;
	size_t kept = 0;

	int r = chosen_replace(apply->chosen, changes, err);
	for (size_t i = 0; i < journal->rewritten_count; i++) {
		if (sorted_find(SORTED(changes), journal->rewritten[i].path))
			free(journal->rewritten[i].path);
		else
			journal->rewritten[kept++] = journal->rewritten[i];
	}
	journal->rewritten_count = kept;
	return r;
}

static const char *cure_for(const struct conflicts *conflicts)
{
	if (conflicts->markable == conflicts->count)
		return "use --markers, leave it out with ':!PATH', or restore it";
	return "leave it out with ':!PATH', or restore it";
}

/* Steps 2 and 3: everything that can be done without writing to the base. */
static int prepare(struct apply *apply, struct sbx_error *err)
{
	const struct conflicts *conflicts = &apply->update.conflicts;
	struct changes *changes = &apply->workspace.changes;

	int r = start_draft(apply, err);
	if (r >= 0)
		r = delivery_select(&apply->delivery, changes, err);
	if (r >= 0 && apply->chosen)
		r = keep_only_chosen(apply, err);
	if (r >= 0)
		r = journal_build(&apply->builder, changes, err);
	if (r >= 0)
		r = check_same_project(&apply->record, base_identity_load(apply->sandbox),
				       apply->update.root_fd, err);
	if (r >= 0 && conflicts->count == 0)
		r = host_update_prepare(&apply->update, AFTER_APPLY, false, err);
	if (r >= 0)
		r = conflicts_to_error(conflicts, cure_for(conflicts), err);
	if (r >= 0)
		r = delivery_check(&apply->delivery, changes, err);
	if (r >= 0)
		r = safety_refuse_new_repository(&apply->check, err);
	return r < 0 ? r : safety_warn(&apply->check, err);
}

static int revert(struct apply *apply, int code, struct sbx_error *err)
{
	struct undo_record *record = &apply->record;

	if (repair_base(record, BEFORE_APPLY, NULL) < 0)
		return error_prefix(err, code, "the base is partly written, until sbx next starts");
	finish_record(record, &apply->workspace, APPLY_REVERTED, NULL);
	/* The signal may end the process before the caller can show the error. */
	if (code == -EINTR)
		report_notice(&apply->sandbox->sbx->reporter,
			      "interrupted: nothing of %s was applied", undo_record_label(record));
	return error_prefix(err, code, "nothing was applied");
}

/* Steps 4 and 5. */
static int write_and_finish(struct apply *apply, struct sbx_error *err)
{
	_cleanup_error_ struct sbx_error cause = SBX_ERROR_INIT;
	struct undo_record *record = &apply->record;

	int r = journal_save(&record->journal);
	if (r < 0)
		return error_errno(err, r, "nothing was applied: cannot write the undo record");

	r = undo_dir_for_each(&apply->undo_dir, true, add_applied_earlier, apply, err);
	if (r >= 0)
		r = writer_edit(&apply->workspace.writer, edit_copy_moved(), NULL, err);
	if (r < 0)
		return r;

	signals_hold(&apply->signals, &apply->update);
	r = write_base(&apply->update, record, PHASE_APPLYING, PHASE_APPLIED, err);
	if (record->phase != PHASE_APPLIED)
		return revert(apply, r, err);

	if (finish_record(record, &apply->workspace, APPLY_DONE, &cause) < 0)
		report_notice(
			&apply->sandbox->sbx->reporter,
			"warning: the changes are applied, but status lists them until sbx next "
			"starts: %s",
			sbx_error_message(&cause));
	return 0;
}

int apply_changes(struct sbx_sandbox *sandbox, int64_t checkpoint, const char *const *pathspecs,
		  const struct chosen_changes *chosen, unsigned flags, struct sbx_changes **ret,
		  struct sbx_error *err)
{
	_cleanup_(apply_clear) struct apply apply = {
		.sandbox = sandbox,
		.checkpoint = checkpoint,
		.chosen = chosen,
		.flags = flags,
		.undo_dir = UNDO_DIR_INIT,
		.base_lock = -1,
		.record = UNDO_RECORD_INIT,
		.update = HOST_UPDATE_INIT,
		.listed = calloc(1, sizeof(struct sbx_changes)),
	};

	int r = flags_check(
		flags,
		SBX_CHANGE_IGNORED | SBX_APPLY_DRY_RUN | SBX_APPLY_MARKERS | SBX_APPLY_AS_RUN, err);
	if (r >= 0)
		r = apply.listed ? check_base(&sandbox->spec, err) : error_oom(err);
	if (r >= 0)
		r = undo_dir_open(sandbox->sbx, true, &apply.undo_dir, err);
	if (r >= 0)
		r = finish_pending(&apply.undo_dir, sandbox->spec.id, err);
	if (r >= 0)
		r = collect(&apply, pathspecs, err);

	const struct changes *changes = &apply.workspace.changes;
	if (r >= 0 && (changes->candidates.count > 0 || chosen))
		r = prepare(&apply, err);
	if (r >= 0 &&
	    change_list_add_ignored(apply.listed, changes->left_out, changes->ignored) < 0)
		r = error_oom(err);
	if (r >= 0 && apply.record.journal.count > 0 && !(flags & SBX_APPLY_DRY_RUN))
		r = write_and_finish(&apply, err);
	if (r < 0)
		return r;

	if (changes->candidates.count > 0)
		delivery_report(&apply.delivery, changes, flags & SBX_APPLY_DRY_RUN);
	*ret = TAKE_PTR(apply.listed);
	return 0;
}

int sbx_apply_at(struct sbx_sandbox *sandbox, int64_t checkpoint, const char *const *pathspecs,
		 unsigned flags, struct sbx_changes **ret, struct sbx_error *err)
{
	return apply_changes(sandbox, checkpoint, pathspecs, NULL, flags, ret, err);
}

int sbx_apply(struct sbx_sandbox *sandbox, const char *const *pathspecs, unsigned flags,
	      struct sbx_changes **ret, struct sbx_error *err)
{
	return sbx_apply_at(sandbox, SBX_NO_CHECKPOINT, pathspecs, flags, ret, err);
}
