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

/* The ignore files above a base count too, so the whole repository is opened. */
static int open_whole_repository(struct workspace_access *workspace, struct sbx_error *err)
{
	const struct repository *repository = workspace->spec->repository;
	struct base **ret = &workspace->ignore.repository;

	if (workspace->spec->policy->base_kind == BASE_REVISION)
		return repository_open_revision(repository, repository->work_tree, NULL, ret, err);
	return base_open_directory(repository->work_tree, ret, err);
}

static int prepare_ignore(struct workspace_access *workspace, struct sbx_error *err)
{
	const struct sandbox_spec *spec = workspace->spec;

	workspace->ignore = (struct ignore_context){
		.exclude_files = &workspace->exclude_files,
		.prefix = spec->repository ? repository_prefix(spec->repository, spec->policy->base)
					   : "",
		.find_tracked = spec->policy->base_kind == BASE_DIRECTORY ? find_tracked : NULL,
		.data = spec,
	};
	workspace->selection.ignore = &workspace->ignore;

	int r = repository_exclude_files(spec->repository, &workspace->exclude_files, err);
	if (r >= 0 && *workspace->ignore.prefix)
		r = open_whole_repository(workspace, err);
	return r;
}

static int prepare_selection(const struct sandbox_spec *spec, const char *const *pathspecs,
			     unsigned flags, struct workspace_access *workspace,
			     struct sbx_error *err)
{
	workspace->spec = spec;

	int r = pathspec_new(pathspecs, policy_workspace_path(spec->policy), &workspace->pathspec,
			     err);
	if (r < 0)
		return r;
	workspace->selection.pathspec = workspace->pathspec;
	return flags & SBX_CHANGE_IGNORED ? 0 : prepare_ignore(workspace, err);
}

int workspace_open_exclusive(struct sbx_sandbox *sandbox, const char *verb,
			     const char *const *pathspecs, unsigned flags,
			     struct workspace_access *out, struct sbx_error *err)
{
	int r = prepare_selection(&sandbox->spec, pathspecs, flags, out, err);
	if (r >= 0)
		r = sandbox_take_exclusive(sandbox, verb, &out->exclusive, err);
	return r < 0 ? r : sandbox_open_tree(&sandbox->spec, true, &out->tree, err);
}

int workspace_read_changes(const struct sandbox_spec *spec, const char *const *pathspecs,
			   unsigned flags, struct workspace_access *out, struct sbx_error *err)
{
	int r = prepare_selection(spec, pathspecs, flags, out, err);
	if (r >= 0)
		r = sandbox_open_tree(spec, false, &out->tree, err);
	return r < 0 ? r : changes_collect(out->tree, &out->selection, &out->changes, err);
}

void workspace_access_clear(struct workspace_access *workspace)
{
	changes_clear(&workspace->changes);
	tree_freep(&workspace->tree);
	exclusive_release(&workspace->exclusive);
	base_free(workspace->ignore.repository);
	strv_clear(&workspace->exclude_files);
	pathspec_free(workspace->pathspec);
}
