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
				 rev, spec->id);

	int r = repository_resolve(spec->repository, rev, &commit, err);
	if (r < 0)
		return r;
	return repository_open_revision(spec->repository, spec->policy->base, commit, ret, err);
}

int sbx_restore(struct sbx_sandbox *sandbox, const char *const *pathspecs, const char *rev,
		unsigned flags, struct sbx_changes **ret, struct sbx_error *err)
{
	_cleanup_(base_freep) struct base *source = NULL;
	_cleanup_workspace_ struct workspace_access workspace = { 0 };

	if (!pathspecs || !*pathspecs)
		return error_set(err, -EINVAL, "restore needs a pathspec: use '.' for everything");

	_cleanup_(sbx_changes_freep) struct sbx_changes *restored = calloc(1, sizeof(*restored));
	if (!restored)
		return error_oom(err);

	int r = flags_check(flags, SBX_CHANGE_IGNORED, err);
	if (r >= 0 && rev)
		r = open_source(&sandbox->spec, rev, &source, err);
	if (r >= 0)
		r = workspace_open_exclusive(sandbox, "restore", pathspecs, flags, &workspace, err);
	if (r >= 0)
		r = restore_paths(workspace.tree, &workspace.selection, source, restored, err);
	if (r < 0)
		return r;

	*ret = TAKE_PTR(restored);
	return 0;
}

/*
 * Drops from the fork's upper layer @upper all that status does not list. It is opened under the
 * origin's rules, since the fork's may hide paths that have to go.
 */
static int clean_fork(const struct sandbox_spec *origin, const char *upper, struct sbx_error *err)
{
	_cleanup_workspace_ struct workspace_access workspace = { 0 };
	_cleanup_(tree_freep) struct tree *copy = NULL;

	int r = workspace_read_changes(origin, NULL, 0, &workspace, err);
	if (r >= 0)
		r = sandbox_open_tree_copy(origin, upper, &copy, err);
	return r < 0 ? r : restore_all_but(copy, &workspace.changes, err);
}

int sandbox_fork_workspace(const struct sandbox_spec *origin, const struct sandbox_spec *fork,
			   bool clean, struct sbx_error *err)
{
	_cleanup_free_ char *from = path_join(origin->dir, SANDBOX_UPPER);
	_cleanup_free_ char *to = path_join(fork->dir, SANDBOX_UPPER);
	struct tree *tree = NULL;

	if (!from || !to)
		return error_oom(err);
	if (tree_is_pristine(AT_FDCWD, from))
		return 0;

	int r = sandbox_open_tree(origin, true, &tree, err);
	if (r >= 0)
		r = tree_fork(tree, to, err);
	tree_freep(&tree);
	return r >= 0 && clean ? clean_fork(origin, to, err) : r;
}
