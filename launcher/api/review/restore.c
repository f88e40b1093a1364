/* restore, and the copy of the workspace that fork makes. See fs/change/restore.c. */
#include <fcntl.h>

#include "common/path.h"
#include "fs/change/restore.h"
#include "launcher/api/review/review.h"
#include "launcher/api/review/workspace_access.h"
#include "launcher/host/git/query.h"
#include "launcher/state/workspace.h"

static int open_source(const struct sandbox_spec *spec, const char *rev, struct base **ret,
		       struct sbx_error *err)
{
	_cleanup_free_ char *commit = NULL;

	if (!spec->repository)
		return error_set(err, -EINVAL,
				 "cannot restore from '%s': the base of %s is in no git repository",
				 rev, sandbox_label(spec));

	int r = repository_resolve(spec->repository, rev, &commit, err);
	if (r < 0)
		return r;
	return repository_open_revision(spec->repository, spec->policy->base, commit, ret, err);
}

static int restore(struct sbx_sandbox *sandbox, struct restore_source source,
		   const char *const *pathspecs, unsigned flags, struct sbx_changes **ret,
		   struct sbx_error *err)
{
	_cleanup_json_ json_t *edits = NULL;
	_cleanup_workspace_ struct workspace_access workspace = { 0 };

	if (!pathspecs || !*pathspecs)
		return error_set(err, -EINVAL, "restore needs a pathspec: use '.' for everything");

	_cleanup_(sbx_changes_freep) struct sbx_changes *restored = calloc(1, sizeof(*restored));
	if (!restored)
		return error_oom(err);

	int r = flags_check(flags, SBX_CHANGE_IGNORED, err);
	if (r >= 0)
		r = workspace_open_writer(sandbox, pathspecs, flags, &workspace, err);
	if (r >= 0)
		r = workspace_open_instant(&workspace, SBX_NO_CHECKPOINT, err);
	if (r >= 0 && (source.revision || source.checkpoint))
		r = writer_make_files(&workspace.writer, err);
	if (r >= 0)
		r = restore_prepare(workspace.tree, &workspace.selection, source,
				    workspace.writer.files_fd, restored, &edits, err);
	if (r >= 0)
		r = writer_edit(&workspace.writer, edit_restore(edits), NULL, err);
	if (r < 0)
		return r;

	*ret = TAKE_PTR(restored);
	return 0;
}

int sbx_restore(struct sbx_sandbox *sandbox, const char *const *pathspecs, const char *rev,
		unsigned flags, struct sbx_changes **ret, struct sbx_error *err)
{
	_cleanup_(base_freep) struct base *revision = NULL;

	int r = rev ? open_source(&sandbox->spec, rev, &revision, err) : 0;
	if (r < 0)
		return r;
	return restore(sandbox, (struct restore_source){ revision, NULL }, pathspecs, flags, ret,
		       err);
}

int sbx_restore_at(struct sbx_sandbox *sandbox, int64_t checkpoint, const char *const *pathspecs,
		   unsigned flags, struct sbx_changes **ret, struct sbx_error *err)
{
	_cleanup_(tree_freep) struct tree *earlier = NULL;

	int r = checkpoint >= 0 ? sandbox_open_tree_at(&sandbox->spec, checkpoint, &earlier, err)
				: 0;
	if (r >= 0)
		r = checkpoint_warn_left_out(sandbox, checkpoint, err);
	if (r < 0)
		return r;
	return restore(sandbox, (struct restore_source){ NULL, earlier }, pathspecs, flags, ret,
		       err);
}

int sandbox_open_for_fork(struct sbx_sandbox *origin, int64_t checkpoint, bool clean,
			  struct workspace_access *out, struct sbx_error *err)
{
	_cleanup_free_ char *left_out = NULL;

	/* In the fork they would pass for removed, and its apply would remove the base's. */
	int r = checkpoint_name_left_out(&origin->spec, checkpoint, &left_out, err);
	if (r < 0)
		return r;
	if (left_out)
		return error_set(err, -ENODATA,
				 "checkpoint %lld lacks large files (%s); fork at another, or at "
				 "one that you took yourself",
				 (long long)checkpoint, left_out);

	r = workspace_open_writer(origin, NULL, clean ? 0 : SBX_CHANGE_IGNORED, out, err);
	if (r < 0 || (checkpoint < 0 && tree_is_pristine(origin->dir_fd, SANDBOX_UPPER)))
		return r;

	/* Otherwise an apply of the origin would remove what the fork's renamed files borrow. */
	if (!out->writer.tree && origin->spec.policy->base_kind == BASE_DIRECTORY)
		r = writer_edit(&out->writer, edit_copy_moved(), NULL, err);
	return r < 0 ? r : workspace_open_instant(out, checkpoint, err);
}

/*
 * Drops from the fork's upper layer @upper all that status does not list. It is opened under the
 * origin's rules, since the fork's may hide paths that have to go.
 */
static int clean_fork(struct workspace_access *origin, const char *upper, struct sbx_error *err)
{
	_cleanup_(tree_freep) struct tree *copy = NULL;

	int r = changes_collect(origin->tree, &origin->selection, &origin->changes, err);
	if (r >= 0)
		r = sandbox_open_tree_copy(origin->spec, upper, &copy, err);
	return r < 0 ? r : restore_all_but(copy, &origin->changes, err);
}

int sandbox_fork_workspace(struct workspace_access *origin, const struct sandbox_spec *fork,
			   bool clean, struct sbx_error *err)
{
	if (!origin->tree)
		return 0;

	_cleanup_free_ char *upper = path_join(fork->dir, SANDBOX_UPPER);
	int r = upper ? tree_fork(origin->tree, upper, err) : error_oom(err);
	return r >= 0 && clean ? clean_fork(origin, upper, err) : r;
}
