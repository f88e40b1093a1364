#include "launcher/api/review/view.h"

#include "common/path.h"
#include "common/text.h"
#include "launcher/api/workspace/halt.h"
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
static int open_surroundings(struct view *view, struct sbx_error *err)
{
	const struct repository *repository = view->spec->repository;
	struct base **ret = &view->ignore.repository;

	if (view->spec->policy->base_kind == BASE_REVISION)
		return repository_open_revision(repository, repository->work_tree, NULL, ret, err);
	return base_open_directory(repository->work_tree, ret, err);
}

static int prepare_ignore(struct view *view, struct sbx_error *err)
{
	const struct sandbox_spec *spec = view->spec;

	view->ignore = (struct ignore_context){
		.exclude_files = &view->exclude_files,
		.prefix = spec->repository ? repository_prefix(spec->repository, spec->policy->base)
					   : "",
		.find_tracked = spec->policy->base_kind == BASE_DIRECTORY ? find_tracked : NULL,
		.data = spec,
	};
	view->selection.ignore = &view->ignore;

	int r = repository_exclude_files(spec->repository, &view->exclude_files, err);
	if (r >= 0 && *view->ignore.prefix)
		r = open_surroundings(view, err);
	return r;
}

static int prepare_selection(const struct sandbox_spec *spec, const char *const *pathspecs,
			     unsigned flags, struct view *view, struct sbx_error *err)
{
	view->spec = spec;

	int r = pathspec_new(pathspecs, policy_workspace_path(spec->policy), &view->pathspec, err);
	if (r < 0)
		return r;
	view->selection.pathspec = view->pathspec;
	return flags & SBX_CHANGE_IGNORED ? 0 : prepare_ignore(view, err);
}

int view_open_exclusive(struct sbx_sandbox *sandbox, const char *verb, const char *const *pathspecs,
			unsigned flags, struct view *out, struct sbx_error *err)
{
	int r = prepare_selection(&sandbox->spec, pathspecs, flags, out, err);
	if (r >= 0)
		r = sandbox_take_exclusive(sandbox, verb, &out->exclusive, err);
	return r < 0 ? r : sandbox_open_tree(&sandbox->spec, true, &out->tree, err);
}

void view_clear(struct view *view)
{
	tree_freep(&view->tree);
	exclusive_release(&view->exclusive);
	base_free(view->ignore.repository);
	strv_clear(&view->exclude_files);
	pathspec_free(view->pathspec);
	*view = (struct view)VIEW_INIT;
}

int view_changes(const struct sandbox_spec *spec, const char *const *pathspecs, unsigned flags,
		 struct view *view, struct changes *out, struct sbx_error *err)
{
	int r = prepare_selection(spec, pathspecs, flags, view, err);
	if (r >= 0)
		r = sandbox_open_tree(spec, false, &view->tree, err);
	return r < 0 ? r : changes_collect(view->tree, &view->selection, out, err);
}
