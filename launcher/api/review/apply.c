/*
 * apply writes a sandbox's changes to the base, all or none of them:
 * 1. Lock the undo records, stop the keeper, and collect the changes.
 * 2. Merge each change with what the host has now, into the journal of a draft undo record.
 * 3. Stop if there is a conflict or a safety check refuses. A dry run ends here too.
 * 4. Save the journal, and write the base from it. If that fails, put the base back.
 * 5. Drop the applied changes from the workspace, and keep the record for undo.
 * The record's phase tells how far this got, so finish.c can take over after a crash.
 */
#include "fs/change/journal_build.h"
#include "fs/change/safety.h"
#include "launcher/api/review/finish.h"
#include "launcher/host/git/query.h"

struct apply {
	struct sbx_sandbox *sandbox;
	unsigned flags;
	struct undo_dir undo_dir;
	struct workspace_access workspace;
	struct undo_record record;
	struct host_update update;
	struct sbx_changes *listed;
};

static void apply_clear(struct apply *apply)
{
	sbx_changes_free(apply->listed);
	host_update_clear(&apply->update);
	undo_record_clear(&apply->record);
	workspace_access_clear(&apply->workspace);
	undo_dir_close(&apply->undo_dir);
}

static int check_base(const struct sandbox_spec *spec, struct sbx_error *err)
{
	if (spec->policy->base_kind == BASE_EMPTY)
		return error_set(
			err, -EINVAL,
			"%s started empty, so there is no base to apply to: use diff or read",
			spec->id);
	if (spec->repository && !spec->repository->work_tree)
		return error_set(
			err, -EINVAL,
			"the base of %s is a bare repository, with no work tree to apply to: "
			"use diff or fetch",
			spec->id);
	return 0;
}

/* A dry run only reads the sandbox, so it leaves the keeper and a mount alone. */
static int collect(struct apply *apply, const char *const *pathspecs, struct sbx_error *err)
{
	struct sbx_sandbox *sandbox = apply->sandbox;
	struct workspace_access *workspace = &apply->workspace;
	unsigned flags = apply->flags;

	if (flags & SBX_APPLY_DRY_RUN)
		return workspace_read_changes(&sandbox->spec, pathspecs, flags, workspace, err);

	int r = workspace_open_exclusive(sandbox, "apply", pathspecs, flags, workspace, err);
	if (r < 0)
		return r;
	return changes_collect(workspace->tree, &workspace->selection, &workspace->changes, err);
}

static int check_safety(const struct apply *apply, struct sbx_error *err)
{
	const struct repository *repository = apply->sandbox->spec.repository;
	_cleanup_free_ char *hooks_path = NULL;

	int r = repository ? repository_hooks_path(repository, &hooks_path, err) : 0;
	if (r < 0)
		return r;

	const struct safety_check check = {
		.journal = &apply->record.journal,
		.root_fd = apply->update.root_fd,
		.root_path = apply->record.base,
		.hooks_path = hooks_path,
		.reporter = &apply->sandbox->sbx->reporter,
	};
	r = safety_refuse_new_repository(&check, err);
	return r < 0 ? r : safety_warn(&check, err);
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
	int r = undo_record_create(&apply->undo_dir, apply->sandbox, &apply->record, err);
	if (r >= 0)
		r = open_base_update(&apply->record, &apply->update, err);
	if (r < 0)
		return r;

	_cleanup_host_dir_ struct host_dir host = host_dir_init(apply->update.root_fd);
	const struct journal_builder builder = {
		.tree = apply->workspace.tree,
		.host = &host,
		.markers = apply->flags & SBX_APPLY_MARKERS,
		.journal = &apply->record.journal,
		.conflicts = &apply->update.conflicts,
		.listed = apply->listed,
	};
	r = journal_build(&builder, &apply->workspace.changes, err);
	if (r >= 0 && builder.conflicts->count == 0)
		r = host_update_prepare(&apply->update, AFTER_APPLY, false, err);
	if (r >= 0)
		r = conflicts_to_error(builder.conflicts, cure_for(builder.conflicts), err);
	return r < 0 ? r : check_safety(apply, err);
}

static int revert(struct apply *apply, int code, struct sbx_error *err)
{
	struct undo_record *record = &apply->record;

	if (repair_base(record, BEFORE_APPLY, NULL) < 0)
		return error_prefix(err, code, "the base is partly written, until sbx next starts");
	finish_record(record, &apply->workspace, APPLY_REVERTED, NULL);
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

	r = tree_copy_moved(apply->workspace.tree, err);
	if (r >= 0)
		r = tree_sync(apply->workspace.tree, err);
	if (r < 0)
		return r;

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

int sbx_apply(struct sbx_sandbox *sandbox, const char *const *pathspecs, unsigned flags,
	      struct sbx_changes **ret, struct sbx_error *err)
{
	_cleanup_(apply_clear) struct apply apply = {
		.sandbox = sandbox,
		.flags = flags,
		.undo_dir = UNDO_DIR_INIT,
		.record = UNDO_RECORD_INIT,
		.update = HOST_UPDATE_INIT,
		.listed = calloc(1, sizeof(struct sbx_changes)),
	};

	int r = flags_check(flags, SBX_CHANGE_IGNORED | SBX_APPLY_DRY_RUN | SBX_APPLY_MARKERS, err);
	if (r >= 0)
		r = apply.listed ? check_base(&sandbox->spec, err) : error_oom(err);
	if (r >= 0)
		r = undo_dir_open(sandbox->sbx, true, &apply.undo_dir, err);
	if (r >= 0)
		r = finish_pending(&apply.undo_dir, sandbox->spec.id, err);
	if (r >= 0)
		r = collect(&apply, pathspecs, err);
	if (r >= 0 && apply.workspace.changes.count > 0)
		r = prepare(&apply, err);
	if (r >= 0 && apply.workspace.changes.count > 0 && !(flags & SBX_APPLY_DRY_RUN))
		r = write_and_finish(&apply, err);
	if (r < 0)
		return r;

	apply.listed->ignored = apply.workspace.changes.ignored;
	*ret = TAKE_PTR(apply.listed);
	return 0;
}
