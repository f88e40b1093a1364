#include "fs/change/restore_targets.h"

#include "common/path.h"
#include "common/text.h"
#include "fs/change/bytecode.h"
#include "fs/change/content.h"
#include "fs/change/sorted.h"

void restore_clear(struct restore *restore)
{
	for (size_t i = 0; i < restore->count; i++)
		free(restore->items[i].path);
	free(restore->items);
	copies_clear(&restore->copies);
}

static bool source_is_selected(const void *pathspec, const char *source)
{
	return pathspec_match(pathspec, source);
}

/* 1 if @path is bytecode, or its directory, and @pathspec selects either it or its source. */
static int bytecode_is_selected(const struct pathspec *pathspec, const char *path)
{
	/* It may be a symlink to where the bytecode really is. */
	if (streq(path_basename(path), BYTECODE_DIRECTORY)) {
		_cleanup_free_ char *parent = path_parent(path);

		return parent ? pathspec_reaches_below(pathspec, parent) : -ENOMEM;
	}
	if (text_ends_with(path, ".pyc") && pathspec_match(pathspec, path))
		return 1;
	return bytecode_has_source(path, source_is_selected, pathspec);
}

static int is_selected(const struct pathspec *pathspec, const char *path, bool is_directory)
{
	return is_directory ? pathspec_match_directory(pathspec, path)
			    : pathspec_match(pathspec, path);
}

static int add_target(struct restore *restore, const char *path, bool is_directory,
		      struct restore_target target)
{
	int bytecode = bytecode_is_selected(restore->selection->pathspec, path);
	int selected =
		bytecode ? bytecode : is_selected(restore->selection->pathspec, path, is_directory);

	if (selected < 0 || (!selected && !target.touched))
		return selected;
	if (array_grow(&restore->items, restore->count, sizeof(target)) < 0 ||
	    !(target.path = strdup(path)))
		return -ENOMEM;

	target.selected = selected;
	target.even_if_ignored |= bytecode;
	restore->items[restore->count++] = target;
	return 0;
}

/* These two look at @source or, if that is NULL, at the tree's base. */
static int list_directory(struct tree *tree, struct base *source, const char *path,
			  struct strv *names)
{
	return source ? source->ops->list(source, path, names)
		      : tree_list(tree, TREE_BASE, path, names);
}

static int find_mode(struct tree *tree, struct base *source, const char *path, mode_t *ret)
{
	struct stat status = { 0 };

	if (!source)
		return mode_in_tree(tree, TREE_BASE, path, ret);

	int r = source->ops->stat(source, path, &status);
	*ret = status.st_mode;
	return r;
}

static int visit(struct restore *restore, struct base *source, const char *path,
		 struct strv *directories)
{
	mode_t mode;

	int r = find_mode(restore->tree, source, path, &mode);
	if (r < 0 || (rules_check(tree_rules(restore->tree), path, S_ISDIR(mode)).traits &
		      PATH_NEVER_A_CHANGE))
		return r;

	if (mode_is_file(mode))
		return add_target(restore, path, false,
				  (struct restore_target){ .even_if_ignored = source != NULL });
	if (S_ISDIR(mode) && (pathspec_reaches_below(restore->selection->pathspec, path) ||
			      streq(path_basename(path), BYTECODE_DIRECTORY)))
		return strv_add(directories, path);
	return 0;
}

/* Adds the selected files of @source. It skips inner repositories, which no revision holds. */
static int add_files(struct restore *restore, struct base *source)
{
	_cleanup_strv_ struct strv directories = { 0 };

	int r = strv_add(&directories, "");
	for (size_t i = 0; r >= 0 && i < directories.count; i++) {
		_cleanup_strv_ struct strv names = { 0 };

		r = list_directory(restore->tree, source, directories.items[i], &names);
		if (i > 0 && (r == -EACCES || strv_contains(&names, ".git"))) {
			r = 0;
			continue;
		}
		for (size_t k = 0; r >= 0 && k < names.count; k++) {
			_cleanup_free_ char *path = path_join(directories.items[i], names.items[k]);

			r = path ? visit(restore, source, path, &directories) : -ENOMEM;
		}
	}
	return r;
}

/* Also merges the targets that have the same path. */
static void sort_targets(struct restore *restore)
{
	size_t kept = 1;

	if (restore->count == 0)
		return;
	qsort(restore->items, restore->count, sizeof(struct restore_target), sorted_compare);
	for (size_t i = 1; i < restore->count; i++) {
		struct restore_target *last = &restore->items[kept - 1], *next = &restore->items[i];

		if (!streq(last->path, next->path)) {
			restore->items[kept++] = *next;
			continue;
		}
		last->present |= next->present;
		last->touched |= next->touched;
		last->was_file |= next->was_file;
		last->removes_directory |= next->removes_directory;
		last->directory_mode |= next->directory_mode;
		last->selected |= next->selected;
		last->even_if_ignored |= next->even_if_ignored;
		free(next->path);
	}
	restore->count = kept;
}

static struct restore_target target_of(const struct candidate *candidate, bool is_earlier)
{
	mode_t present = candidate->present.mode, original = candidate->original.mode;

	if (is_earlier)
		return (struct restore_target){
			.removes_directory = S_ISDIR(original) && present == 0,
			.directory_mode = S_ISDIR(present) ? present : 0,
		};
	return (struct restore_target){ .present = present,
					.touched = true,
					.was_file = mode_is_file(original) };
}

static int add_candidates(struct restore *restore, struct tree *tree, struct sbx_error *err)
{
	_cleanup_(candidates_clear) struct candidates candidates = { 0 };

	int r = tree_candidates(tree, &candidates, err);
	for (size_t i = 0; r >= 0 && i < candidates.count; i++) {
		const struct candidate *candidate = &candidates.items[i];
		mode_t present = candidate->present.mode;

		if (add_target(restore, candidate->path,
			       S_ISDIR(present) || S_ISLNK(present) ||
				       S_ISDIR(candidate->original.mode),
			       target_of(candidate, tree == restore->earlier)) < 0)
			return error_oom(err);
	}
	return r;
}

int restore_list_targets(struct restore *restore, struct sbx_error *err)
{
	int r = add_candidates(restore, restore->tree, err);
	if (r >= 0 && restore->earlier)
		r = add_candidates(restore, restore->earlier, err);
	if (r < 0)
		return r;

	if (restore->source)
		r = add_files(restore, restore->source);
	if (r >= 0 && restore->source)
		r = add_files(restore, NULL);
	sort_targets(restore);
	return r < 0 ? error_errno(err, r, "cannot list what to restore") : 0;
}

static bool ignore_rules_apply(const struct restore_target *target)
{
	return target->selected && !target->even_if_ignored;
}

/* A directory that replaced a file counts as that file, or a rule like "build/" would keep it. */
static bool counts_as_directory(const struct restore_target *target)
{
	return S_ISDIR(target->present ? target->present : target->directory_mode) &&
	       !target->was_file;
}

static int deselect_ignored(struct restore *restore, struct sbx_error *err)
{
	_cleanup_free_ struct ignore_query *queries = calloc(restore->count + 1, sizeof(*queries));
	size_t count = 0;

	if (!queries)
		return error_oom(err);
	for (size_t i = 0; i < restore->count; i++)
		if (ignore_rules_apply(&restore->items[i]))
			queries[count++] = (struct ignore_query){
				.path = restore->items[i].path,
				.is_directory = counts_as_directory(&restore->items[i]),
			};

	int r = ignore_match(restore->tree, TREE_BASE, restore->selection->ignore, queries, count,
			     err);
	for (size_t i = 0, k = 0; r >= 0 && i < restore->count; i++) {
		struct restore_target *target = &restore->items[i];

		if (!ignore_rules_apply(target))
			continue;
		target->selected = !queries[k].ignored;
		target->ignored_top_size = queries[k].ignored ? queries[k].top_size : 0;
		k++;
	}
	return r;
}

/* A file or symlink that the sandbox put where a selected path had a parent has to go. */
static void select_what_is_in_the_way(struct restore *restore)
{
	for (size_t i = 0; i < restore->count; i++) {
		struct restore_target *target = &restore->items[i];

		if (target->selected || target->present == 0 || S_ISDIR(target->present))
			continue;

		struct sorted_range below = sorted_below(SORTED(restore), target->path);
		for (size_t k = below.first; k < below.end; k++)
			target->selected |= restore->items[k].selected;
	}
}

int restore_refine_selection(struct restore *restore, struct sbx_error *err)
{
	int r = restore->selection->ignore ? deselect_ignored(restore, err) : 0;

	if (r >= 0)
		select_what_is_in_the_way(restore);
	return r;
}
