/*
 * Ignored output is what git would ignore, with these exceptions, in this order:
 * 1. A removal that is in the way of a listed file is listed.
 * 2. A new directory that holds nothing listed counts as a whole, and only there can a .gitignore
 *    hide itself. So a rule that hides anything in an older directory is always listed.
 */
#include "fs/change/ignored_output.h"

#include <string.h>

#include "fs/change/sorted.h"

/*
 * A new file can only be applied along with the removal of what was in its way: a file where it
 * needs a parent, or the files of a directory at its own path.
 */
static void list_removals_in_the_way(const struct pathspec *pathspec, struct changes *changes)
{
	for (size_t i = 0; i < changes->count; i++) {
		struct change *change = &changes->items[i];
		struct sorted_range below = sorted_below(SORTED(changes), change->path);

		for (size_t k = below.first; k < below.end; k++) {
			bool is_added = change->kind == SBX_ADDED;
			struct change *added = is_added ? change : &changes->items[k];
			struct change *removed = is_added ? &changes->items[k] : change;

			if (added->kind == SBX_ADDED && !added->ignored_output &&
			    pathspec_match(pathspec, added->path))
				removed->ignored_output = false;
		}
	}
}

/* @listed_before has, for each index, how many listed changes come before it. */
static void mark_new_directory(struct changes *changes, const size_t *listed_before,
			       const char *directory)
{
	struct sorted_range below = sorted_below(SORTED(changes), directory);
	size_t size = strlen(directory) + 1;

	if (below.first == below.end || listed_before[below.first] != listed_before[below.end])
		return;
	/* A directory above it is already ignored output. */
	if (changes->items[below.first].top_size < size)
		return;
	for (size_t i = below.first; i < below.end; i++) {
		changes->items[i].ignored_output = true;
		changes->items[i].top_size = size;
	}
}

static int mark_new_directories(struct changes *changes, const struct ignore_query *queries)
{
	_cleanup_free_ size_t *listed_before = calloc(changes->count + 1, sizeof(size_t));
	if (!listed_before)
		return -ENOMEM;

	for (size_t i = 0; i < changes->count; i++)
		listed_before[i + 1] = listed_before[i] + (!changes->items[i].ignored_output &&
							   !queries[i].ignores_itself);
	for (size_t i = 0; i < changes->candidates.count; i++) {
		const struct candidate *candidate = &changes->candidates.items[i];

		if (S_ISDIR(candidate->present.mode) && !S_ISDIR(candidate->original.mode))
			mark_new_directory(changes, listed_before, candidate->path);
	}
	return 0;
}

int ignored_output_mark(struct tree *tree, const struct change_selection *selection,
			struct changes *changes, struct sbx_error *err)
{
	_cleanup_free_ struct ignore_query *queries = calloc(changes->count, sizeof(*queries));
	if (!queries)
		return error_oom(err);

	for (size_t i = 0; i < changes->count; i++)
		queries[i].path = changes->items[i].path;
	int r = ignore_match(tree, TREE_MERGED, selection->ignore, queries, changes->count, err);
	if (r < 0)
		return r;

	for (size_t i = 0; i < changes->count; i++) {
		changes->items[i].ignored_output = queries[i].ignored;
		changes->items[i].python_cache = queries[i].python_cache;
		changes->items[i].top_size = queries[i].top_size;
	}
	list_removals_in_the_way(selection->pathspec, changes);
	return mark_new_directories(changes, queries) < 0 ? error_oom(err) : 0;
}
