/* apply: plan into a draft record, check it, write the base, and tell the sandbox. */
#include "fs/change/hazards.h"
#include "fs/change/plan.h"
#include "launcher/api/review/base_move.h"
#include "launcher/api/review/recover.h"
#include "launcher/host/git/query.h"

struct apply {
	struct sbx_sandbox *sandbox;
	unsigned flags;
	struct undo_records records;
	struct view view;
	struct changes changes;
	struct undo_record record;
	struct base_move move;
	struct sbx_changes *listed;
};

static void apply_clear(struct apply *apply)
{
	sbx_changes_free(apply->listed);
	base_move_clear(&apply->move);
	record_clear(&apply->record);
	changes_clear(&apply->changes);
	view_clear(&apply->view);
	records_close(&apply->records);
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
	struct view *view = &apply->view;
	int r;

	if (apply->flags & SBX_APPLY_DRY_RUN)
		return view_changes(&sandbox->spec, pathspecs, apply->flags, view, &apply->changes,
				    err);

	r = view_open_exclusive(sandbox, "apply", pathspecs, apply->flags, view, err);
	return r < 0 ? r : changes_collect(view->tree, &view->selection, &apply->changes, err);
}

static int check_hazards(const struct apply *apply, struct sbx_error *err)
{
	const struct repository *repository = apply->sandbox->spec.repository;
	_cleanup_free_ char *hooks_path = NULL;

	int r = repository ? repository_hooks_path(repository, &hooks_path, err) : 0;
	if (r < 0)
		return r;

	const struct hazard_context context = {
		.journal = &apply->record.journal,
		.root_fd = apply->move.root_fd,
		.root_path = apply->record.base,
		.hooks_path = hooks_path,
		.reporter = &apply->sandbox->sbx->reporter,
	};
	r = hazards_refuse(&context, err);
	return r < 0 ? r : hazards_warn(&context, err);
}

static const char *cure_for(const struct conflicts *conflicts)
{
	if (conflicts->markable == conflicts->count)
		return "use --markers, leave it out with ':!PATH', or restore it";
	return "leave it out with ':!PATH', or restore it";
}

/* All that can be known without writing to the base. */
static int prepare(struct apply *apply, struct sbx_error *err)
{
	int r = record_create(&apply->records, apply->sandbox, &apply->record, err);
	if (r >= 0)
		r = base_move_open(&apply->record, &apply->move, err);
	if (r < 0)
		return r;

	_cleanup_host_ struct host host = host_at(apply->move.root_fd);
	const struct plan plan = {
		.tree = apply->view.tree,
		.host = &host,
		.markers = apply->flags & SBX_APPLY_MARKERS,
		.journal = &apply->record.journal,
		.conflicts = &apply->move.conflicts,
		.listed = apply->listed,
	};
	r = plan_apply(&plan, &apply->changes, err);
	if (r >= 0 && plan.conflicts->count == 0)
		r = base_move_prepare(&apply->move, &apply->record, SIDE_AFTER, 0, err);
	if (r >= 0)
		r = conflicts_to_error(plan.conflicts, cure_for(plan.conflicts), err);
	return r < 0 ? r : check_hazards(apply, err);
}

static int take_back(struct apply *apply, int code, struct sbx_error *err)
{
	struct undo_record *record = &apply->record;

	if (recover_base(record, SIDE_BEFORE, NULL) < 0)
		return error_prefix(err, code, "the base is partly written, until sbx next starts");
	finish_taking_back(record, &apply->view, NULL);
	return error_prefix(err, code, "nothing was applied");
}

static int commit(struct apply *apply, struct sbx_error *err)
{
	_cleanup_error_ struct sbx_error cause = SBX_ERROR_INIT;
	struct undo_record *record = &apply->record;

	int r = journal_save(&record->journal);
	if (r < 0)
		return error_errno(err, r, "nothing was applied: cannot write the undo record");

	r = tree_detach(apply->view.tree, err);
	if (r >= 0)
		r = tree_sync(apply->view.tree, err);
	if (r < 0)
		return r;

	r = base_move_run(&apply->move, record, RECORD_APPLYING, RECORD_APPLIED, err);
	if (record->phase != RECORD_APPLIED)
		return take_back(apply, r, err);

	if (finish_apply(record, &apply->view, &cause) < 0)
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
		.records = RECORDS_INIT,
		.view = VIEW_INIT,
		.record = RECORD_INIT,
		.move = BASE_MOVE_INIT,
		.listed = calloc(1, sizeof(struct sbx_changes)),
	};

	int r = flags_check(flags, SBX_CHANGE_IGNORED | SBX_APPLY_DRY_RUN | SBX_APPLY_MARKERS, err);
	if (r >= 0)
		r = apply.listed ? check_base(&sandbox->spec, err) : error_oom(err);
	if (r >= 0)
		r = records_open(sandbox->sbx, true, &apply.records, err);
	if (r >= 0)
		r = recover_pending(&apply.records, sandbox->spec.id, err);
	if (r >= 0)
		r = collect(&apply, pathspecs, err);
	if (r >= 0 && apply.changes.count > 0)
		r = prepare(&apply, err);
	if (r >= 0 && apply.changes.count > 0 && !(flags & SBX_APPLY_DRY_RUN))
		r = commit(&apply, err);
	if (r < 0)
		return r;

	apply.listed->ignored = apply.changes.ignored;
	*ret = TAKE_PTR(apply.listed);
	return 0;
}
