#include "launcher/api/review/workspace_access.h"

#include "common/path.h"
#include "common/text.h"
#include "fs/change/sorted.h"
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

int workspace_open_writer(struct sbx_sandbox *sandbox, const char *const *pathspecs, unsigned flags,
			  struct workspace_access *out, struct sbx_error *err)
{
	int r = select_paths(&sandbox->spec, sandbox->spec.repository, pathspecs, flags, out, err);

	return r < 0 ? r : writer_open(sandbox, &out->writer, err);
}

int workspace_open_instant(struct workspace_access *workspace, int64_t checkpoint,
			   struct sbx_error *err)
{
	struct workspace_writer *writer = &workspace->writer;

	if (checkpoint >= 0)
		return sandbox_open_tree_at(workspace->spec, checkpoint, &workspace->tree, err);
	workspace->tree = writer->tree;
	if (workspace->tree)
		return 0;

	int r = writer_keep_instant(writer, err);
	return r < 0 ? r
		     : sandbox_open_tree_at(workspace->spec, writer->instant, &workspace->tree,
					    err);
}

int workspace_read_between(const struct sandbox_spec *spec, struct checkpoint_range range,
			   const char *const *pathspecs, unsigned flags,
			   struct workspace_access *out, struct sbx_error *err)
{
	bool with_base = !(flags & READ_WITHOUT_BASE);

	int r = select_paths(spec, with_base ? spec->repository : NULL, pathspecs, flags, out, err);
	if (r >= 0 && range.since >= 0)
		r = sandbox_open_tree_at(spec, range.since, &out->selection.since, err);
	if (r >= 0)
		r = with_base ? sandbox_open_tree_at(spec, range.until, &out->tree, err)
			      : sandbox_open_tree_without_base(spec, &out->tree, err);
	return r < 0 ? r : changes_collect(out->tree, &out->selection, &out->changes, err);
}

int workspace_read_changes(const struct sandbox_spec *spec, const char *const *pathspecs,
			   unsigned flags, struct workspace_access *out, struct sbx_error *err)
{
	const struct checkpoint_range all = { SBX_NO_CHECKPOINT, SBX_NO_CHECKPOINT };

	return workspace_read_between(spec, all, pathspecs, flags, out, err);
}

static bool have_same_base(const struct sandbox_spec *a, const struct sandbox_spec *b)
{
	enum base_kind kind = a->policy->base_kind;

	return kind == b->policy->base_kind &&
	       (kind == BASE_EMPTY || streq(a->policy->base, b->policy->base)) &&
	       (kind != BASE_REVISION || streq(a->repository->commit, b->repository->commit));
}

/* The other sandbox's ignored output is no removal, even if only its own rules ignore it. */
static void skip_their_ignored(struct changes *changes, const struct changes *theirs)
{
	const struct sorted_paths ignored = { theirs->left_out, theirs->ignored,
					      sizeof(struct change) };
	size_t kept = 0;

	for (size_t i = 0; i < changes->count; i++)
		if (changes->items[i].kind != SBX_DELETED ||
		    !sorted_find(ignored, changes->items[i].path))
			changes->items[kept++] = changes->items[i];
	changes->count = kept;
}

int workspace_read_against(const struct sandbox_spec *spec, int64_t until,
			   const struct sandbox_spec *other, const char *const *pathspecs,
			   unsigned flags, struct workspace_access *out, struct sbx_error *err)
{
	_cleanup_workspace_ struct workspace_access theirs = { 0 };

	if (!have_same_base(spec, other))
		return error_set(
			err, -EINVAL,
			"%s and %s have different bases; only attempts on one directory or "
			"commit can be compared",
			sandbox_label(spec), sandbox_label(other));

	int r = workspace_read_changes(other, NULL, flags, &theirs, err);
	out->selection.against = TAKE_PTR(theirs.tree);
	if (r >= 0)
		r = workspace_read_between(spec,
					   (struct checkpoint_range){ SBX_NO_CHECKPOINT, until },
					   pathspecs, flags, out, err);
	if (r >= 0)
		skip_their_ignored(&out->changes, &theirs.changes);
	return r;
}

int workspace_list_changes(const struct workspace_access *workspace, struct sbx_changes **ret,
			   struct sbx_error *err)
{
	_cleanup_(sbx_changes_freep) struct sbx_changes *list = calloc(1, sizeof(*list));
	const struct changes *changes = &workspace->changes;

	if (!list || change_list_add_ignored(list, changes->left_out, changes->ignored) < 0)
		return error_oom(err);
	for (size_t i = 0; i < changes->count; i++)
		if (change_list_add(list, changes->items[i].kind, changes->items[i].path) < 0)
			return error_oom(err);
	*ret = TAKE_PTR(list);
	return 0;
}

void workspace_access_clear(struct workspace_access *workspace)
{
	changes_clear(&workspace->changes);
	if (workspace->tree != workspace->writer.tree)
		tree_free(workspace->tree);
	tree_free(workspace->selection.since);
	tree_free(workspace->selection.against);
	writer_close(&workspace->writer);
	base_free(workspace->ignore.repository);
	strv_clear(&workspace->ignore.exclude_files);
	pathspec_free(workspace->selection.pathspec);
}
