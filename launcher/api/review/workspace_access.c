#include "launcher/api/review/workspace_access.h"

#include "common/path.h"
#include "launcher/host/git/query.h"
#include "launcher/state/workspace.h"

static int find_tracked(const void *data, const char *root, const struct strv *paths, bool *tracked,
			struct sbx_error *err)
{
	_cleanup_(repository_freep) struct repository *inner = NULL;
	const struct sandbox_spec *spec = data;
	const struct repository *repository = spec->repository;

	_cleanup_free_ char *directory = path_join(spec->policy->base, root);
	if (!directory)
		return error_oom(err);

	if (*root) {
		int r = repository_discover(directory, &inner, err);
		if (r < 0)
			return r;
		repository = inner;
	}
	if (!repository || !repository->work_tree)
		return 0;

	int r = repository_tracked(repository, directory, paths, tracked, err);
	if (r < 0)
		return error_prefix(err, r,
				    "cannot tell which files git ignores (--ignored lists all)");
	return 0;
}

/* With a NULL @repository, only the user's own ignore file counts besides the tree's. */
static int open_ignore_context(const struct sandbox_spec *spec, const struct repository *repository,
			       struct ignore_context *out, struct sbx_error *err)
{
	const struct policy *policy = spec->policy;

	out->prefix = repository ? repository_prefix(repository, policy->base) : "";
	out->find_tracked = policy->base_kind == BASE_DIRECTORY ? find_tracked : NULL;
	out->data = spec;

	int r = repository_exclude_files(repository, &out->exclude_files, err);
	if (r >= 0 && repository)
		r = repository_ignores_case(repository, &out->fold_case, err);
	if (r < 0 || !repository || !*out->prefix)
		return r;

	/* The ignore files above the base count too, so the whole repository is opened. */
	if (policy->base_kind == BASE_REVISION)
		return repository_open_revision(repository, repository->work_tree, NULL,
						&out->repository, err);
	return base_open_directory(repository->work_tree, &out->repository, err);
}

static int select_paths(const struct sandbox_spec *spec, const struct repository *repository,
			const char *const *pathspecs, unsigned flags, struct workspace_access *out,
			struct sbx_error *err)
{
	out->spec = spec;

	int r = pathspec_new(pathspecs, policy_workspace_path(spec->policy),
			     &out->selection.pathspec, err);
	out->selection.with_ignored = flags & SBX_CHANGE_IGNORED;
	if (r < 0 || (out->selection.with_ignored && !(flags & MARK_IGNORED)))
		return r;
	out->selection.ignore = &out->ignore;
	return open_ignore_context(spec, repository, &out->ignore, err);
}

int workspace_open_exclusive(struct sbx_sandbox *sandbox, const char *verb,
			     const char *const *pathspecs, unsigned flags,
			     struct workspace_access *out, struct sbx_error *err)
{
	int r = select_paths(&sandbox->spec, sandbox->spec.repository, pathspecs, flags, out, err);
	if (r >= 0)
		r = sandbox_take_exclusive(sandbox, verb, &out->exclusive, err);
	return r < 0 ? r : sandbox_open_tree(&sandbox->spec, true, &out->tree, err);
}

int workspace_read_changes(const struct sandbox_spec *spec, const char *const *pathspecs,
			   unsigned flags, struct workspace_access *out, struct sbx_error *err)
{
	bool with_base = !(flags & READ_WITHOUT_BASE);

	int r = select_paths(spec, with_base ? spec->repository : NULL, pathspecs, flags, out, err);
	if (r >= 0)
		r = with_base ? sandbox_open_tree(spec, false, &out->tree, err)
			      : sandbox_open_tree_without_base(spec, &out->tree, err);
	return r < 0 ? r : changes_collect(out->tree, &out->selection, &out->changes, err);
}

void workspace_access_clear(struct workspace_access *workspace)
{
	changes_clear(&workspace->changes);
	tree_freep(&workspace->tree);
	exclusive_release(&workspace->exclusive);
	base_free(workspace->ignore.repository);
	strv_clear(&workspace->ignore.exclude_files);
	pathspec_free(workspace->selection.pathspec);
}
