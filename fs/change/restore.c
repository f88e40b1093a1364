/*
 * A restore first settles which paths it is about: those that the sandbox touched and, with a
 * source, the files of the source and of the base. It drops the sandbox's versions, writes the
 * source's where they differ, and then compares every one of those paths again.
 */
#include "fs/change/restore.h"

#include "common/path.h"
#include "common/text.h"
#include "fs/change/bytecode.h"
#include "fs/change/content.h"
#include "fs/change/sorted.h"

struct target {
	char *path;
	mode_t present; /* before the restore */
	bool touched;	/* by the sandbox */
	bool was_file;	/* before the sandbox touched it */
	bool selected;
	bool unsparing; /* even if it is ignored */
};

struct restore {
	struct tree *tree;
	const struct selection *selection;
	struct base *source;
	struct target *items; /* sorted, once they are all in */
	size_t count;
};

static void restore_clear(struct restore *restore)
{
	for (size_t i = 0; i < restore->count; i++)
		free(restore->items[i].path);
	free(restore->items);
}

/* A directory is also selected by the pathspec "DIRECTORY/". */
static int is_selected(const struct pathspec *pathspec, const char *path, bool is_directory)
{
	if (pathspec_match(pathspec, path))
		return 1;
	if (!is_directory)
		return 0;

	_cleanup_free_ char *with_slash = text_format("%s/", path);
	return with_slash ? pathspec_match(pathspec, with_slash) : -ENOMEM;
}

static int add_target(struct restore *restore, const char *path, bool is_directory,
		      struct target target)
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
	target.unsparing |= bytecode;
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
	_cleanup_(version_clear) struct version version = { 0 };
	struct stat status = { 0 };

	int r = source ? source->ops->stat(source, path, &status)
		       : tree_find(tree, TREE_BASE, path, &version);
	*ret = source ? status.st_mode : version.mode;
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
				  (struct target){ .unsparing = source != NULL });
	if (S_ISDIR(mode) && (pathspec_reaches_below(restore->selection->pathspec, path) ||
			      streq(path_basename(path), BYTECODE_DIRECTORY)))
		return strv_add(directories, path);
	return 0;
}

/* A repository inside the base, such as a submodule, is no part of any revision. */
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

static void sort_targets(struct restore *restore)
{
	size_t kept = 1;

	if (restore->count == 0)
		return;
	qsort(restore->items, restore->count, sizeof(struct target), sorted_compare);
	for (size_t i = 1; i < restore->count; i++) {
		struct target *last = &restore->items[kept - 1], *next = &restore->items[i];

		if (!streq(last->path, next->path)) {
			restore->items[kept++] = *next;
			continue;
		}
		last->present |= next->present;
		last->touched |= next->touched;
		last->was_file |= next->was_file;
		last->selected |= next->selected;
		last->unsparing |= next->unsparing;
		free(next->path);
	}
	restore->count = kept;
}

static int gather(struct restore *restore, struct sbx_error *err)
{
	_cleanup_(candidates_clear) struct candidates candidates = { 0 };

	int r = tree_candidates(restore->tree, &candidates, err);
	if (r < 0)
		return r;

	for (size_t i = 0; r >= 0 && i < candidates.count; i++) {
		const struct candidate *candidate = &candidates.items[i];
		mode_t present = candidate->present.mode;

		r = add_target(
			restore, candidate->path,
			S_ISDIR(present) || S_ISLNK(present) || S_ISDIR(candidate->original.mode),
			(struct target){ .present = present,
					 .touched = true,
					 .was_file = mode_is_file(candidate->original.mode) });
	}
	if (r >= 0 && restore->source)
		r = add_files(restore, restore->source);
	if (r >= 0 && restore->source)
		r = add_files(restore, NULL);
	sort_targets(restore);
	return r < 0 ? error_errno(err, r, "cannot list what to restore") : 0;
}

static bool may_be_spared(const struct target *target)
{
	return target->selected && !target->unsparing;
}

/* A directory in a file's place is judged as that file, or a rule like "build/" would spare it. */
static bool counts_as_directory(const struct target *target)
{
	return S_ISDIR(target->present) && !target->was_file;
}

static int spare_ignored(struct restore *restore, struct sbx_error *err)
{
	_cleanup_free_ struct ignore_query *queries = calloc(restore->count + 1, sizeof(*queries));
	size_t count = 0;

	if (!queries)
		return error_oom(err);
	for (size_t i = 0; i < restore->count; i++)
		if (may_be_spared(&restore->items[i]))
			queries[count++] = (struct ignore_query){
				.path = restore->items[i].path,
				.is_directory = counts_as_directory(&restore->items[i]),
			};

	int r = ignore_judge(restore->tree, TREE_BASE, restore->selection->ignore, queries, count,
			     err);
	for (size_t i = 0, k = 0; r >= 0 && i < restore->count; i++)
		if (may_be_spared(&restore->items[i]))
			restore->items[i].selected = !queries[k++].ignored;
	return r;
}

/* A file or symlink that the sandbox put where a selected path had a parent has to go. */
static void select_what_is_in_the_way(struct restore *restore)
{
	for (size_t i = 0; i < restore->count; i++) {
		struct target *target = &restore->items[i];

		if (target->selected || target->present == 0 || S_ISDIR(target->present))
			continue;

		struct sorted_range below = sorted_below(SORTED(restore), target->path);
		for (size_t k = below.first; k < below.end; k++)
			target->selected |= restore->items[k].selected;
	}
}

static int open_wanted(const struct restore *restore, const char *path, struct content *out)
{
	if (restore->source && !path_has_dot_git(path))
		return content_in_base(restore->source, path, out);
	return content_in_tree(restore->tree, TREE_BASE, path, out);
}

/* Returns the kind of change that would make @path what it should be, or 0 if it is that. */
static int difference(const struct restore *restore, const char *path, struct sbx_error *err)
{
	_cleanup_content_ struct content present = CONTENT_INIT, wanted = CONTENT_INIT;

	int r = open_wanted(restore, path, &wanted);
	if (r >= 0)
		r = content_in_tree(restore->tree, TREE_MERGED, path, &present);
	if (r >= 0)
		r = content_same(&present, &wanted);
	if (r < 0 && !(r == -ESTALE && present.mode != 0))
		return error_errno(err, r, "cannot read '%s'", path);
	return r > 0 ? 0 : (int)change_kind_of(present.mode, wanted.mode);
}

static int list_differing(const struct restore *restore, struct sbx_changes *restored,
			  struct sbx_error *err)
{
	for (size_t i = 0; i < restore->count; i++) {
		const struct target *target = &restore->items[i];

		int kind = target->selected ? difference(restore, target->path, err) : 0;
		if (kind < 0)
			return kind;
		if (kind == 0 || path_has_dot_git(target->path))
			continue;

		struct verdict verdict =
			rules_check(tree_rules(restore->tree), target->path, false);
		if (!target->touched && (verdict.traits & PATH_READ_ONLY))
			return error_set(
				err, -EPERM,
				"refused to restore '%s' from another revision: '%s' protects "
				"it; leave it out with ':!PATH'",
				target->path, verdict.rule);
		if (change_list_add(restored, (enum sbx_change_kind)kind, target->path) < 0)
			return error_oom(err);
	}
	return 0;
}

/* Directories come up a second time, when what kept them there has gone. */
static int drop_selected(const struct restore *restore, struct sbx_error *err)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < restore->count; i++)
		if (restore->items[i].selected && restore->items[i].touched)
			r = tree_drop(restore->tree, restore->items[i].path, 0, err);
	for (size_t i = restore->count; r >= 0 && i-- > 0;)
		if (restore->items[i].selected && S_ISDIR(restore->items[i].present))
			r = tree_drop(restore->tree, restore->items[i].path, 0, err);
	return r;
}

static int take_from_source(const struct restore *restore, const char *path, struct sbx_error *err)
{
	_cleanup_content_ struct content wanted = CONTENT_INIT;

	int r = difference(restore, path, err);
	if (r <= 0)
		return r;

	r = open_wanted(restore, path, &wanted);
	if (r < 0)
		return error_errno(err, r, "cannot read '%s' from the revision", path);
	return tree_put(restore->tree, path, wanted.mode, &wanted.bytes, err);
}

static int verify(const struct restore *restore, const char *path, struct sbx_error *err)
{
	int r = difference(restore, path, err);

	if (r > 0)
		return error_set(
			err, -EIO,
			"'%s' still differs after the restore: do not trust this sandbox's "
			"copy, and use `fork --clean`",
			path);
	return r;
}

static int for_each_selected(const struct restore *restore,
			     int (*each)(const struct restore *, const char *, struct sbx_error *),
			     struct sbx_error *err)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < restore->count; i++)
		if (restore->items[i].selected)
			r = each(restore, restore->items[i].path, err);
	return r;
}

int restore_paths(struct tree *tree, const struct selection *selection, struct base *source,
		  struct sbx_changes *restored, struct sbx_error *err)
{
	_cleanup_(restore_clear) struct restore restore = { tree, selection, source, NULL, 0 };

	int r = gather(&restore, err);
	if (r >= 0 && selection->ignore)
		r = spare_ignored(&restore, err);
	if (r < 0)
		return r;
	select_what_is_in_the_way(&restore);

	r = list_differing(&restore, restored, err);
	if (r >= 0)
		r = drop_selected(&restore, err);
	if (r >= 0 && source)
		r = for_each_selected(&restore, take_from_source, err);
	if (r >= 0)
		r = for_each_selected(&restore, verify, err);
	return r < 0 ? r : tree_sync(tree, err);
}

static bool holds_a_change(const struct changes *changes, const char *path)
{
	struct sorted_range below = sorted_below(SORTED(changes), path);

	return below.first < below.end;
}

/* Whether dropping @target would take from @changes. A directory with some only loses its mode. */
static bool is_needed(const struct changes *changes, const struct target *target)
{
	const char *path = target->path;

	for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
		const struct change *above =
			sorted_find(SORTED(changes), path, (size_t)(slash - path));

		if (above && above->kind != SBX_DELETED)
			return true;
	}
	return sorted_find(SORTED(changes), path, strlen(path)) ||
	       (!S_ISDIR(target->present) && holds_a_change(changes, path));
}

/* A FIFO, a socket or an empty directory in the place of what was removed is in no diff. */
static int remove_stand_ins(const struct restore *restore, const struct changes *changes,
			    struct sbx_error *err)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < restore->count; i++) {
		const struct target *target = &restore->items[i];

		if (!target->selected && target->present != 0 && !mode_is_file(target->present) &&
		    !(S_ISDIR(target->present) && holds_a_change(changes, target->path)))
			r = tree_put(restore->tree, target->path, 0, NULL, err);
	}
	return r;
}

int restore_all_but(struct tree *tree, const struct changes *changes, struct sbx_error *err)
{
	const struct selection everything = { 0 };
	_cleanup_(restore_clear) struct restore restore = { tree, &everything, NULL, NULL, 0 };

	int r = gather(&restore, err);
	if (r < 0)
		return r;

	for (size_t i = 0; i < restore.count; i++)
		restore.items[i].selected = !is_needed(changes, &restore.items[i]);
	r = drop_selected(&restore, err);
	return r < 0 ? r : remove_stand_ins(&restore, changes, err);
}
