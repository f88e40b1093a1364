/* The two verbs that rewrite a workspace from outside: restore, and the workspace's half of fork.
 */
#include <fcntl.h>

#include "common/path.h"
#include "fs/change/restore.h"
#include "launcher/api/review/review.h"
#include "launcher/api/review/view.h"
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
	_cleanup_view_ struct view view = VIEW_INIT;

	if (!pathspecs || !*pathspecs)
		return error_set(err, -EINVAL, "restore needs a pathspec: use '.' for everything");

	_cleanup_(sbx_changes_freep) struct sbx_changes *restored = calloc(1, sizeof(*restored));
	if (!restored)
		return error_oom(err);

	int r = flags_check(flags, SBX_CHANGE_IGNORED, err);
	if (r >= 0 && rev)
		r = open_source(&sandbox->spec, rev, &source, err);
	if (r >= 0)
		r = view_open_exclusive(sandbox, "restore", pathspecs, flags, &view, err);
	if (r >= 0)
		r = restore_paths(view.tree, &view.selection, source, restored, err);
	if (r < 0)
		return r;

	*ret = TAKE_PTR(restored);
	return 0;
}

/* The copy is opened under the origin's rules, since the fork's may hide what has to go. */
static int cut_down(const struct sandbox_spec *origin, const struct sandbox_spec *fork,
		    struct sbx_error *err)
{
	_cleanup_view_ struct view view = VIEW_INIT;
	_cleanup_changes_ struct changes changes = { 0 };
	_cleanup_(tree_freep) struct tree *copy = NULL;
	struct sandbox_spec hybrid = *origin;

	hybrid.dir = fork->dir;
	int r = view_changes(origin, NULL, 0, &view, &changes, err);
	if (r >= 0)
		r = sandbox_open_tree(&hybrid, true, &copy, err);
	return r < 0 ? r : restore_all_but(copy, &changes, err);
}

static int copy_whole(const struct sandbox_spec *origin, const char *upper, struct sbx_error *err)
{
	_cleanup_(tree_freep) struct tree *tree = NULL;

	int r = sandbox_open_tree(origin, true, &tree, err);
	return r < 0 ? r : tree_fork(tree, upper, err);
}

int review_fork_workspace(const struct sandbox_spec *origin, const struct sandbox_spec *fork,
			  bool clean, struct sbx_error *err)
{
	_cleanup_free_ char *from = path_join(origin->dir, SANDBOX_UPPER);
	_cleanup_free_ char *to = path_join(fork->dir, SANDBOX_UPPER);

	if (!from || !to)
		return error_oom(err);
	if (tree_is_pristine(AT_FDCWD, from))
		return 0;

	int r = copy_whole(origin, to, err);
	return r >= 0 && clean ? cut_down(origin, fork, err) : r;
}
