/*
 * diff only reads the workspace, so it works while a command runs. It collects the changes
 * (fs/change/changes.h says how), and compares each one's original with its present version.
 */
#include "fs/change/patch.h"
#include "launcher/api/review/host_tools.h"
#include "launcher/api/review/workspace_access.h"
#include "launcher/host/git/query.h"

/*
 * Once git has pruned a revision, nothing can be compared with it. The files that the sandbox wrote
 * are still in its upper layer, so they are shown as new files.
 */
static int write_own_files(const struct sandbox_spec *spec, const char *const *pathspecs,
			   unsigned flags, const struct patch_output *output, struct sbx_error *err)
{
	_cleanup_workspace_ struct workspace_access workspace = { 0 };
	_cleanup_(change_pairs_clear) struct change_pairs pairs = { 0 };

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
	r = changes_pair(workspace.tree, &workspace.changes, NULL, &pairs, err);
	return r < 0 ? r : patch_write(workspace.tree, &pairs, output, err);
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
		      const struct change_pairs *pairs, const char *const *pathspecs,
		      struct patch_output output, struct sbx_error *err)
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
	r = patch_write(workspace->tree, pairs, &output, err);
	if (shown_save(&shown, sandbox->dir_fd, &problem) < 0 && shown.by_running)
		report_notice(output.reporter,
			      "warning: %s; stop the sandbox, or use a checkpoint, before you "
			      "review and apply",
			      sbx_error_message(&problem));
	return r;
}

static int write_changes(const struct sbx_sandbox *sandbox,
			 const struct workspace_access *workspace, const char *const *pathspecs,
			 unsigned flags, const struct patch_output *output, struct sbx_error *err)
{
	_cleanup_(change_pairs_clear) struct change_pairs pairs = { 0 };
	_cleanup_(host_tools_clear) struct host_tools tools = HOST_TOOLS_INIT;
	bool renames = flags & SBX_DIFF_RENAMES;

	int r = renames ? host_tools_open(&sandbox->spec, &tools, err) : 0;
	if (r >= 0)
		r = changes_pair(workspace->tree, &workspace->changes,
				 renames ? &tools.check : NULL, &pairs, err);
	if (r < 0)
		return r;
	if (flags & SBX_DIFF_STAT)
		return patch_write_stat(workspace->tree, &pairs, output, err);
	/* What two sandboxes share is not in it, so it counts as no review. */
	if (workspace->selection.against)
		return patch_write(workspace->tree, &pairs, output, err);
	return show_patch(sandbox, workspace, &pairs, pathspecs, *output, err);
}

static int read_changes(const struct sandbox_spec *spec, const struct sbx_diff_options *options,
			const char *const *pathspecs, unsigned flags, struct workspace_access *out,
			struct sbx_error *err)
{
	const struct checkpoint_range range = { options->since, options->until };

	if (flags & SBX_DIFF_RENAMES)
		flags |= MARK_IGNORED;
	if (!options->against)
		return workspace_read_between(spec, range, pathspecs, flags, out, err);
	if (options->since >= 0)
		return error_set(
			err, -EINVAL,
			"compare with a checkpoint or with another sandbox, not with both");
	return workspace_read_against(spec, options->until, &options->against->spec, pathspecs,
				      flags, out, err);
}

int sbx_diff_with(struct sbx_sandbox *sandbox, const struct sbx_diff_options *options,
		  const char *const *pathspecs, unsigned flags, sbx_write_fn *write, void *userdata,
		  struct sbx_error *err)
{
	_cleanup_workspace_ struct workspace_access workspace = { 0 };
	struct patch_output output = {
		.target = { write, userdata, .context = options->context,
			    .ignore_space = flags & SBX_DIFF_IGNORE_SPACE,
			    .readable = flags & SBX_DIFF_READABLE },
		.reporter = &sandbox->sbx->reporter,
	};
	bool is_whole = options->since < 0 && options->until < 0 && !options->against;

	int r = flags_check(flags,
			    SBX_CHANGE_IGNORED | SBX_DIFF_STAT | SBX_DIFF_RENAMES |
				    SBX_DIFF_IGNORE_SPACE | SBX_DIFF_READABLE,
			    err);
	if (r >= 0)
		r = repository_is_sha256(sandbox->spec.repository, &output.target.sha256, err);
	if (r >= 0)
		r = read_changes(&sandbox->spec, options, pathspecs, flags, &workspace, err);
	if (r == -ESTALE && sandbox->spec.policy->base_kind == BASE_REVISION && is_whole &&
	    !(flags & SBX_DIFF_STAT) &&
	    write_own_files(&sandbox->spec, pathspecs, flags, &output, NULL) >= 0)
		report_notice(output.reporter,
			      "warning: this is no diff against the revision; it adds, whole, each "
			      "file that the sandbox wrote");
	if (r < 0)
		return r;

	sandbox_touch(sandbox);
	r = write_changes(sandbox, &workspace, pathspecs, flags, &output, err);
	if (r >= 0 && name_left_out(&workspace.changes, output.reporter) < 0)
		return error_oom(err);
	return r;
}

int sbx_diff_between(struct sbx_sandbox *sandbox, int64_t since, int64_t until,
		     const char *const *pathspecs, unsigned flags, sbx_write_fn *write,
		     void *userdata, struct sbx_error *err)
{
	struct sbx_diff_options options = SBX_DIFF_OPTIONS_INIT;

	options.since = since;
	options.until = until;
	return sbx_diff_with(sandbox, &options, pathspecs, flags, write, userdata, err);
}

int sbx_diff(struct sbx_sandbox *sandbox, const char *const *pathspecs, unsigned flags,
	     sbx_write_fn *write, void *userdata, struct sbx_error *err)
{
	return sbx_diff_between(sandbox, SBX_NO_CHECKPOINT, SBX_NO_CHECKPOINT, pathspecs, flags,
				write, userdata, err);
}
