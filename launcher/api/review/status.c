/*
 * status and diff only read the workspace, so they work while a command runs. Both collect the
 * changes (fs/change/changes.h says how); status lists them, and diff compares each one's original
 * with its present version.
 */
#include <fcntl.h>

#include "common/path.h"
#include "fs/change/patch.h"
#include "launcher/api/review/review.h"
#include "launcher/api/review/workspace_access.h"
#include "launcher/host/git/query.h"

int sbx_status_between(struct sbx_sandbox *sandbox, int64_t since, int64_t until,
		       const char *const *pathspecs, unsigned flags, struct sbx_changes **ret,
		       struct sbx_error *err)
{
	_cleanup_workspace_ struct workspace_access workspace = { 0 };

	int r = flags_check(flags, SBX_CHANGE_IGNORED, err);
	if (r >= 0)
		r = workspace_read_between(&sandbox->spec,
					   (struct checkpoint_range){ since, until }, pathspecs,
					   flags, &workspace, err);
	if (r < 0)
		return r;

	sandbox_touch(sandbox);
	return workspace_list_changes(&workspace, ret, err);
}

int sbx_status(struct sbx_sandbox *sandbox, const char *const *pathspecs, unsigned flags,
	       struct sbx_changes **ret, struct sbx_error *err)
{
	return sbx_status_between(sandbox, SBX_NO_CHECKPOINT, SBX_NO_CHECKPOINT, pathspecs, flags,
				  ret, err);
}

/*
 * Once git has pruned a revision, nothing can be compared with it. The files that the sandbox wrote
 * are still in its upper layer, so they are shown as new files.
 */
static int write_own_files(const struct sandbox_spec *spec, const char *const *pathspecs,
			   unsigned flags, const struct patch_output *output, struct sbx_error *err)
{
	_cleanup_workspace_ struct workspace_access workspace = { 0 };

	int r = workspace_read_changes(spec, pathspecs, flags | READ_WITHOUT_BASE, &workspace, err);
	if (r < 0)
		return r;

	for (size_t i = 0; i < workspace.changes.candidates.count; i++) {
		struct candidate *candidate = &workspace.changes.candidates.items[i];

		if (candidate->present.mode) {
			version_clear(&candidate->original);
			candidate->original = (struct version){ 0 };
		}
	}
	return patch_write(workspace.tree, &workspace.changes, output, err);
}

static int name_left_out(const struct changes *changes, const struct reporter *reporter)
{
	_cleanup_strv_ struct strv paths = { 0 };
	size_t count = changes->ignored;

	if (count == 0)
		return 0;
	if (changes_topmost(changes->left_out, count, &paths) < 0)
		return -ENOMEM;

	_cleanup_free_ char *names = paths_summary(&paths);
	if (!names)
		return -ENOMEM;
	report_notice(reporter, "left out %zu ignored file%s (%s); --ignored takes %s in", count,
		      count == 1 ? "" : "s", *names ? names : "Python's caches",
		      count == 1 ? "it" : "them");
	return 0;
}

/* Writes the patch, and records for apply what was in it, even if it breaks off. */
static int show_patch(const struct sbx_sandbox *sandbox, const struct workspace_access *workspace,
		      const char *const *pathspecs, struct patch_output output,
		      struct sbx_error *err)
{
	_cleanup_error_ struct sbx_error problem = SBX_ERROR_INIT;
	_cleanup_shown_ struct shown shown = { 0 };
	bool is_step = workspace->selection.since != NULL;

	int r = shown_init(&shown, err);
	if (r >= 0 && (is_step || (pathspecs && *pathspecs)))
		r = shown_load(&shown, sandbox->dir_fd, err);
	if (r >= 0 && !is_step)
		r = shown_cover(&shown, pathspecs, &workspace->selection, err);
	if (r < 0)
		return r;

	output.shown = &shown;
	shown.is_step = is_step;
	shown.by_running |= sandbox_has_running_command(sandbox);
	r = patch_write(workspace->tree, &workspace->changes, &output, err);
	if (shown_save(&shown, sandbox->dir_fd, &problem) < 0 && shown.by_running)
		report_notice(output.reporter,
			      "warning: %s; stop the sandbox, or use a checkpoint, before you "
			      "review and apply",
			      sbx_error_message(&problem));
	return r;
}

int sbx_diff_between(struct sbx_sandbox *sandbox, int64_t since, int64_t until,
		     const char *const *pathspecs, unsigned flags, sbx_write_fn *write,
		     void *userdata, struct sbx_error *err)
{
	struct patch_output output = { { write, userdata, false }, &sandbox->sbx->reporter, NULL };
	_cleanup_workspace_ struct workspace_access workspace = { 0 };

	int r = flags_check(flags, SBX_CHANGE_IGNORED | SBX_DIFF_STAT, err);
	if (r >= 0)
		r = repository_is_sha256(sandbox->spec.repository, &output.target.sha256, err);
	if (r >= 0)
		r = workspace_read_between(&sandbox->spec,
					   (struct checkpoint_range){ since, until }, pathspecs,
					   flags, &workspace, err);
	if (r == -ESTALE && sandbox->spec.policy->base_kind == BASE_REVISION && since < 0 &&
	    until < 0 && !(flags & SBX_DIFF_STAT) &&
	    write_own_files(&sandbox->spec, pathspecs, flags, &output, NULL) >= 0)
		report_notice(output.reporter,
			      "warning: this is no diff against the revision; it adds, whole, each "
			      "file that the sandbox wrote");
	if (r < 0)
		return r;

	sandbox_touch(sandbox);
	if (flags & SBX_DIFF_STAT)
		r = patch_write_stat(workspace.tree, &workspace.changes, &output, err);
	else
		r = show_patch(sandbox, &workspace, pathspecs, output, err);

	if (r >= 0 && name_left_out(&workspace.changes, output.reporter) < 0)
		return error_oom(err);
	return r;
}

int sbx_diff(struct sbx_sandbox *sandbox, const char *const *pathspecs, unsigned flags,
	     sbx_write_fn *write, void *userdata, struct sbx_error *err)
{
	return sbx_diff_between(sandbox, SBX_NO_CHECKPOINT, SBX_NO_CHECKPOINT, pathspecs, flags,
				write, userdata, err);
}

/* Leaves @out empty, at the cost of one system call, if nothing was ever written. */
static int collect_all(const struct sandbox_spec *spec, struct workspace_access *out,
		       struct sbx_error *err)
{
	_cleanup_free_ char *upper = path_join(spec->dir, SANDBOX_UPPER);
	if (!upper)
		return error_oom(err);
	return tree_is_pristine(AT_FDCWD, upper) ? 0
						 : workspace_read_changes(spec, NULL, 0, out, err);
}

int sandbox_list_changes(const struct sandbox_spec *spec, struct sbx_changes **ret,
			 struct sbx_error *err)
{
	_cleanup_workspace_ struct workspace_access workspace = { 0 };

	int r = collect_all(spec, &workspace, err);
	return r < 0 ? r : workspace_list_changes(&workspace, ret, err);
}

static json_int_t count_kind(const struct changes *changes, enum sbx_change_kind kind)
{
	json_int_t count = 0;

	for (size_t i = 0; i < changes->count; i++)
		count += changes->items[i].kind == kind;
	return count;
}

int sandbox_count_changes(const struct sandbox_spec *spec, json_t **ret, struct sbx_error *err)
{
	_cleanup_workspace_ struct workspace_access workspace = { 0 };

	int r = collect_all(spec, &workspace, err);
	if (r < 0)
		return r;

	const struct changes *changes = &workspace.changes;
	json_t *counts = json_pack(
		"{s:I, s:I, s:I, s:I, s:I}", "added", count_kind(changes, SBX_ADDED), "modified",
		count_kind(changes, SBX_MODIFIED), "deleted", count_kind(changes, SBX_DELETED),
		"type_changed", count_kind(changes, SBX_TYPE_CHANGED), "ignored",
		(json_int_t)changes->ignored);
	if (!counts)
		return error_oom(err);
	*ret = counts;
	return 0;
}
