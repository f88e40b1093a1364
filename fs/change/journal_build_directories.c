/*
 * A directory is never a change, but the journal needs entries for some: the missing parents of new
 * files, the directories that the sandbox removed, those that a file replaces, and those that
 * the builder asks for.
 */
#include <string.h>

#include "common/path.h"
#include "common/text.h"
#include "fs/change/journal_build.h"
#include "fs/change/sorted.h"

/* The entries of the files come first in the journal, and stay sorted while others are added. */
struct directory_builder {
	const struct journal_builder *builder;
	size_t file_count;
};

static struct sorted_paths file_entries(const struct directory_builder *dirs)
{
	return (struct sorted_paths){ dirs->builder->journal->items, dirs->file_count,
				      sizeof(struct journal_entry) };
}

/* Adds the directories above @path that are not above @previous as well. */
static void list_new_parents(struct strv *parents, const char *path, const char *previous)
{
	size_t shared = 0;

	while (path[shared] && path[shared] == previous[shared])
		shared++;
	for (const char *slash = path + shared; (slash = strchr(slash, '/')); slash++)
		strv_add_owned(parents, strndup(path, (size_t)(slash - path)));
}

static int add_new_mode(struct journal *journal, const char *path, const struct stat *host,
			mode_t mode)
{
	struct journal_entry entry = {
		.before = { host->st_mode, 0, true, host->st_uid, host->st_gid },
	};

	entry.after = entry.before;
	entry.after.mode = (host->st_mode & ~(mode_t)ACCESSPERMS) | mode;
	return journal_add(journal, path, entry);
}

/* Sees to it that the host will have a directory at @path, or adds a conflict. */
static int add_parent(const struct directory_builder *dirs, const char *path)
{
	struct journal *journal = dirs->builder->journal;
	struct stat host;
	mode_t present;

	int r = mode_in_tree(dirs->builder->tree, TREE_MERGED, path, &present);
	if (r < 0)
		return r;
	/* A command has removed it since a reviewer chose a file in it. */
	if (!S_ISDIR(present))
		present = ACCESSPERMS;

	const struct journal_version directory =
		version_for_new_path(dirs->builder, S_IFDIR | (present & ACCESSPERMS), 0);
	const struct journal_entry *entry = sorted_find(file_entries(dirs), path);
	if (entry && entry->after.mode == 0) {
		journal->items[entry - journal->items].after = directory;
		return 0;
	}

	r = host_dir_stat(dirs->builder->host, path, &host);
	if (r >= 0 && S_ISDIR(host.st_mode) &&
	    sorted_find(SORTED(&dirs->builder->directories), path))
		return add_new_mode(journal, path, &host, directory.mode);
	if (r < 0 || S_ISDIR(host.st_mode))
		return r;
	if (host.st_mode == 0)
		return journal_add(journal, path, (struct journal_entry){ .after = directory });

	conflicts_add(dirs->builder->conflicts, path,
		      S_ISLNK(host.st_mode)
			      ? "the sandbox has files below it, and the host has a symlink there"
			      : "the sandbox has files below it, and the host has a file there");
	return 0;
}

static int add_parents(const struct directory_builder *dirs, const struct candidates *candidates)
{
	const struct journal *journal = dirs->builder->journal;
	_cleanup_strv_ struct strv parents = { 0 };
	const char *previous = "";

	for (size_t i = 0; i < dirs->file_count; i++) {
		if (!mode_is_file(journal->items[i].after.mode))
			continue;
		list_new_parents(&parents, journal->items[i].path, previous);
		previous = journal->items[i].path;
	}
	previous = "";
	STRV_FOREACH(path, &dirs->builder->directories) {
		const struct candidate *candidate = sorted_find(SORTED(candidates), path);

		if (!S_ISDIR(candidate->present.mode))
			continue;
		list_new_parents(&parents, path, previous);
		strv_add(&parents, path);
		previous = path;
	}
	if (parents.failed)
		return -ENOMEM;

	strv_sort_unique(&parents);
	STRV_FOREACH(parent, &parents) {
		int r = add_parent(dirs, parent);
		if (r < 0)
			return r;
	}
	return 0;
}

/* If the host has a directory at @path, adds an entry that removes it and returns 1. */
static int add_removal(const struct journal_builder *builder, const char *path)
{
	struct stat host;

	int r = host_dir_stat(builder->host, path, &host);
	if (r < 0 || !S_ISDIR(host.st_mode) ||
	    (rules_check(tree_rules(builder->tree), path, true).traits & PATH_NEVER_A_CHANGE))
		return r;

	const struct journal_entry entry = {
		.before = { host.st_mode, 0, true, host.st_uid, host.st_gid },
	};
	r = journal_add(builder->journal, path, entry);
	return r < 0 ? r : 1;
}

/* A directory that the sandbox removed is applied along with a file in it, or with its parent. */
static bool removal_is_selected(const struct directory_builder *dirs, const struct strv *removed,
				const char *path)
{
	const char *slash = strrchr(path, '/');

	return sorted_any_below(file_entries(dirs), path) ||
	       sorted_find(SORTED(&dirs->builder->directories), path) ||
	       (slash && sorted_find_prefix(SORTED(removed), path, (size_t)(slash - path)));
}

static int add_removed(const struct directory_builder *dirs, const struct candidates *candidates,
		       struct strv *removed)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < candidates->count; i++) {
		const struct candidate *candidate = &candidates->items[i];
		const char *path = candidate->path;

		if (!S_ISDIR(candidate->original.mode) || S_ISDIR(candidate->present.mode) ||
		    !removal_is_selected(dirs, removed, path) ||
		    sorted_find(file_entries(dirs), path))
			continue;

		r = add_removal(dirs->builder, path);
		if (r > 0)
			r = strv_add(removed, path);
	}
	return r;
}

/* Where a file replaces the directory @top, removes the directories in @top, whoever made them. */
static int add_replaced(const struct directory_builder *dirs, const char *top,
			const struct strv *removed)
{
	_cleanup_strv_ struct strv directories = { 0 };

	int r = strv_add(&directories, top);
	for (size_t i = 0; r >= 0 && i < directories.count; i++) {
		_cleanup_strv_ struct strv names = { 0 };

		r = host_list(dirs->builder->host->cursor, directories.items[i], &names);
		for (size_t k = 0; r >= 0 && k < names.count; k++) {
			_cleanup_free_ char *path = path_join(directories.items[i], names.items[k]);
			if (!path)
				return -ENOMEM;
			if (sorted_find(file_entries(dirs), path))
				continue;

			r = sorted_find(SORTED(removed), path) ? 1
							       : add_removal(dirs->builder, path);
			if (r > 0)
				r = strv_add(&directories, path);
		}
	}
	return r;
}

int journal_build_directories(const struct journal_builder *builder,
			      const struct candidates *candidates, struct sbx_error *err)
{
	struct journal *journal = builder->journal;
	const struct directory_builder dirs = { builder, journal->count };
	_cleanup_strv_ struct strv removed = { 0 };

	int r = add_parents(&dirs, candidates);
	if (r >= 0)
		r = add_removed(&dirs, candidates, &removed);
	for (size_t i = 0; r >= 0 && i < dirs.file_count; i++) {
		const struct journal_entry *entry = &journal->items[i];

		if (S_ISDIR(entry->before.mode) && mode_is_file(entry->after.mode))
			r = add_replaced(&dirs, entry->path, &removed);
	}
	if (r < 0)
		return error_errno(err, r, "cannot look at the base's directories");

	if (journal->count > 0)
		qsort(journal->items, journal->count, sizeof(*journal->items), sorted_compare);
	return 0;
}
