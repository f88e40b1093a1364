/* Directories are no changes, but new files need theirs, and removed ones leave theirs behind. */
#include "common/path.h"
#include "common/text.h"
#include "fs/change/plan.h"
#include "fs/change/sorted.h"

/* The entries of the files come first in the journal, and stay sorted while others are added. */
struct files {
	const struct plan *plan;
	size_t count;
};

static struct sorted_paths file_entries(const struct files *files)
{
	return (struct sorted_paths){ files->plan->journal->items, files->count,
				      sizeof(struct journal_entry) };
}

/* Adds the directories above @path that are not above @previous as well. */
static void add_new_parents(struct strv *parents, const char *path, const char *previous)
{
	size_t shared = 0;

	while (path[shared] && path[shared] == previous[shared])
		shared++;
	for (const char *slash = path + shared; (slash = strchr(slash, '/')); slash++)
		strv_add_owned(parents, strndup(path, (size_t)(slash - path)));
}

static int require(const struct files *files, const char *path)
{
	_cleanup_(version_clear) struct version present = { 0 };
	struct journal *journal = files->plan->journal;
	struct stat host;

	int r = tree_find(files->plan->tree, TREE_MERGED, path, &present);
	if (r < 0)
		return r;

	const struct journal_version directory = {
		.mode = plan_fresh_mode(S_IFDIR | (present.mode & ACCESSPERMS))
	};
	const struct journal_entry *entry = sorted_find(file_entries(files), path, strlen(path));
	if (entry && entry->sides[SIDE_AFTER].mode == 0) {
		journal->items[entry - journal->items].sides[SIDE_AFTER] = directory;
		return 0;
	}

	r = host_stat(files->plan->host, path, &host);
	if (r < 0 || S_ISDIR(host.st_mode))
		return r;
	if (host.st_mode == 0)
		return journal_add(
			journal, path,
			(struct journal_version[SIDE_COUNT]){ [SIDE_AFTER] = directory });

	conflicts_add(files->plan->conflicts, path,
		      S_ISLNK(host.st_mode)
			      ? "the sandbox has files below it, and the host has a symlink there"
			      : "the sandbox has files below it, and the host has a file there");
	return 0;
}

static int add_required(const struct files *files)
{
	const struct journal *journal = files->plan->journal;
	_cleanup_strv_ struct strv parents = { 0 };
	const char *previous = "";

	for (size_t i = 0; i < files->count; i++) {
		if (!mode_is_file(journal->items[i].sides[SIDE_AFTER].mode))
			continue;
		add_new_parents(&parents, journal->items[i].path, previous);
		previous = journal->items[i].path;
	}
	if (parents.failed)
		return -ENOMEM;

	STRV_FOREACH(parent, &parents) {
		int r = require(files, parent);
		if (r < 0)
			return r;
	}
	return 0;
}

/* Returns 1 if the host has a directory at @path, which is then to go. */
static int add_removal(const struct plan *plan, const char *path)
{
	struct stat host;

	int r = host_stat(plan->host, path, &host);
	if (r < 0 || !S_ISDIR(host.st_mode) ||
	    (rules_check(tree_rules(plan->tree), path, true).traits & PATH_NEVER_A_CHANGE))
		return r;

	const struct journal_version sides[SIDE_COUNT] = {
		[SIDE_BEFORE] = { host.st_mode, 0, true, host.st_uid, host.st_gid },
	};
	r = journal_add(plan->journal, path, sides);
	return r < 0 ? r : 1;
}

/* A directory that the sandbox removed goes with the files in it, or with its parent. */
static bool goes_along(const struct files *files, const struct strv *going, const char *path)
{
	struct sorted_range below = sorted_below(file_entries(files), path);
	const char *slash = strrchr(path, '/');

	return below.first < below.end ||
	       (slash && sorted_find(SORTED(going), path, (size_t)(slash - path)));
}

static int add_removed(const struct files *files, const struct candidates *candidates,
		       struct strv *going)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < candidates->count; i++) {
		const struct candidate *candidate = &candidates->items[i];
		const char *path = candidate->path;

		if (!S_ISDIR(candidate->original.mode) || S_ISDIR(candidate->present.mode) ||
		    !goes_along(files, going, path) ||
		    sorted_find(file_entries(files), path, strlen(path)))
			continue;

		r = add_removal(files->plan, path);
		if (r > 0)
			r = strv_add(going, path);
	}
	return r;
}

/* Where a file takes a directory's place, the directories in that go too, whoever made them. */
static int add_displaced(const struct files *files, const char *top, const struct strv *going)
{
	_cleanup_strv_ struct strv directories = { 0 };

	int r = strv_add(&directories, top);
	for (size_t i = 0; r >= 0 && i < directories.count; i++) {
		_cleanup_strv_ struct strv names = { 0 };

		r = host_list(files->plan->host->root_fd, directories.items[i], &names);
		for (size_t k = 0; r >= 0 && k < names.count; k++) {
			_cleanup_free_ char *path = path_join(directories.items[i], names.items[k]);
			if (!path)
				return -ENOMEM;
			if (sorted_find(file_entries(files), path, strlen(path)))
				continue;

			r = sorted_find(SORTED(going), path, strlen(path))
				    ? 1
				    : add_removal(files->plan, path);
			if (r > 0)
				r = strv_add(&directories, path);
		}
	}
	return r;
}

int plan_directories(const struct plan *plan, const struct candidates *candidates,
		     struct sbx_error *err)
{
	struct journal *journal = plan->journal;
	const struct files files = { plan, journal->count };
	_cleanup_strv_ struct strv going = { 0 };

	int r = add_required(&files);
	if (r >= 0)
		r = add_removed(&files, candidates, &going);
	for (size_t i = 0; r >= 0 && i < files.count; i++) {
		const struct journal_entry *entry = &journal->items[i];

		if (S_ISDIR(entry->sides[SIDE_BEFORE].mode) &&
		    mode_is_file(entry->sides[SIDE_AFTER].mode))
			r = add_displaced(&files, entry->path, &going);
	}
	if (r < 0)
		return error_errno(err, r, "cannot look at the base's directories");

	if (journal->count > 0)
		qsort(journal->items, journal->count, sizeof(*journal->items), sorted_compare);
	return 0;
}
