#include "fs/change/changes.h"

#include <string.h>

#include "fs/change/content.h"
#include "fs/change/sorted.h"

enum sbx_change_kind change_kind_of(mode_t before, mode_t after)
{
	if (!mode_is_file(before))
		return SBX_ADDED;
	if (!mode_is_file(after))
		return SBX_DELETED;
	return (before & S_IFMT) == (after & S_IFMT) ? SBX_MODIFIED : SBX_TYPE_CHANGED;
}

/* A version whose bytes can no longer be read counts as changed. */
static int is_changed(struct tree *tree, const struct candidate *candidate)
{
	_cleanup_content_ struct content original = CONTENT_INIT, present = CONTENT_INIT;
	const struct version *before = &candidate->original, *after = &candidate->present;

	if (!mode_is_file(before->mode) && !mode_is_file(after->mode))
		return 0;
	if (mode_tracked_bits(before->mode) != mode_tracked_bits(after->mode) ||
	    candidate->original_lost || (S_ISREG(before->mode) && before->size != after->size))
		return 1;

	int r = content_of_version(tree, before, &original);
	if (r >= 0)
		r = content_of_version(tree, after, &present);
	if (r >= 0)
		r = content_same(&original, &present);
	if (r < 0)
		return r == -ESTALE || r == -EACCES ? 1 : r;
	return !r;
}

static int add_changed(struct tree *tree, const struct pathspec *pathspec, struct changes *changes,
		       struct sbx_error *err)
{
	for (size_t i = 0; i < changes->candidates.count; i++) {
		const struct candidate *candidate = &changes->candidates.items[i];

		if (candidate->in_git || !pathspec_match(pathspec, candidate->path))
			continue;

		int r = is_changed(tree, candidate);
		if (r < 0)
			return error_errno(err, r, "cannot compare '%s'", candidate->path);
		if (r == 0)
			continue;

		if (array_grow(&changes->items, changes->count, sizeof(struct change)) < 0)
			return error_oom(err);
		changes->items[changes->count++] = (struct change){
			.path = candidate->path,
			.kind = change_kind_of(candidate->original.mode, candidate->present.mode),
			.candidate = candidate,
		};
	}
	return 0;
}

/*
 * A new file can only be applied along with the removal of what was in its way: a file where it
 * needs a parent, or the files of a directory at its own path. Those are never ignored.
 */
static void keep_removals_in_the_way(const struct changes *changes, const char *path,
				     struct ignore_query *queries)
{
	struct sorted_range below = sorted_below(SORTED(changes), path);

	for (size_t i = below.first; i < below.end; i++)
		queries[i].ignored = false;
	for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
		const struct change *above =
			sorted_find_prefix(SORTED(changes), path, (size_t)(slash - path));

		if (above)
			queries[above - changes->items].ignored = false;
	}
}

static int leave_out_ignored(struct tree *tree, const struct ignore_context *context,
			     struct changes *changes, struct sbx_error *err)
{
	_cleanup_free_ struct ignore_query *queries = calloc(changes->count, sizeof(*queries));
	if (!queries)
		return error_oom(err);

	for (size_t i = 0; i < changes->count; i++)
		queries[i].path = changes->items[i].path;
	int r = ignore_match(tree, TREE_MERGED, context, queries, changes->count, err);
	if (r < 0)
		return r;

	for (size_t i = 0; i < changes->count; i++)
		if (!queries[i].ignored && changes->items[i].kind == SBX_ADDED)
			keep_removals_in_the_way(changes, changes->items[i].path, queries);

	size_t kept = 0;
	for (size_t i = 0; i < changes->count; i++)
		if (!queries[i].ignored)
			changes->items[kept++] = changes->items[i];
	changes->ignored = changes->count - kept;
	changes->count = kept;
	return 0;
}

int changes_collect(struct tree *tree, const struct change_selection *selection,
		    struct changes *out, struct sbx_error *err)
{
	int r = tree_candidates(tree, &out->candidates, err);
	if (r >= 0)
		r = add_changed(tree, selection->pathspec, out, err);
	if (r >= 0 && selection->ignore && out->count > 0)
		r = leave_out_ignored(tree, selection->ignore, out, err);
	return r;
}

void changes_clear(struct changes *changes)
{
	free(changes->items);
	candidates_clear(&changes->candidates);
	*changes = (struct changes){ 0 };
}

int change_list_add(struct sbx_changes *list, enum sbx_change_kind kind, const char *path)
{
	if (array_grow(&list->items, list->count, sizeof(*list->items)) < 0)
		return -ENOMEM;

	char *copy = strdup(path);
	if (!copy)
		return -ENOMEM;
	list->items[list->count++] = (struct listed_path){ copy, kind };
	return 0;
}
