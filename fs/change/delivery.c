/*
 * Changes are made of bytes, types and the executable bit. A command does more than that: it sets
 * modes and times, and makes empty directories, FIFOs and links. Each such candidate is either
 * carried or named. Ignored ones count only if ignored output is selected.
 */
#include "fs/change/delivery.h"

#include <string.h>

#include "common/clock.h"
#include "common/path.h"
#include "common/text.h"
#include "fs/change/sorted.h"

static const char *const note_texts[NOTE_COUNT] = {
	[NOTE_RUNS_UNASKED] = ("ignored files that a tool may run unasked (`recover` and then "
			       "`apply --ignored` take them)"),
	[NOTE_DIRECTORY] = "the making or removal of empty directories",
	[NOTE_MODE] = "the exact modes of",
	[NOTE_SPECIAL_FILE] = "FIFOs and sockets",
	[NOTE_HARD_LINK] = "the hard links between these files, which are copies",
	[NOTE_REPOSITORY] = "the making or removal of git directories",
};

void delivery_clear(struct delivery *delivery)
{
	for (size_t i = 0; i < NOTE_COUNT; i++)
		strv_clear(&delivery->notes[i]);
}

static int note(struct delivery *d, enum delivery_note why, const char *path)
{
	return strv_add(&d->notes[why], path);
}

static bool is_removed_directory(const struct candidate *candidate)
{
	return candidate && S_ISDIR(candidate->original.mode) && candidate->present.mode == 0;
}

/* A directory that holds files comes or goes with them. */
static int is_empty_directory(const struct delivery *d, const struct candidates *all,
			      const struct candidate *candidate)
{
	_cleanup_strv_ struct strv names = { 0 };
	const char *path = candidate->path, *slash = strrchr(path, '/');

	if (S_ISDIR(candidate->present.mode)) {
		int r = tree_list(d->builder->tree, TREE_MERGED, path, &names);
		return r < 0 ? r : names.count == 0;
	}
	if (d->builder->as_run)
		return 1;
	return !sorted_any_below(SORTED(all), path) &&
	       !(slash && is_removed_directory(
				  sorted_find_prefix(SORTED(all), path, (size_t)(slash - path))));
}

static int select_directory(struct delivery *d, const struct candidates *all,
			    const struct candidate *candidate)
{
	mode_t mode = candidate->present.mode;
	bool new_mode = S_ISDIR(mode) && S_ISDIR(candidate->original.mode);
	struct stat host;

	int r = new_mode ? 1 : is_empty_directory(d, all, candidate);
	if (r <= 0 || (r = host_dir_stat(d->builder->host, candidate->path, &host)) < 0)
		return r;
	if (new_mode ? !S_ISDIR(host.st_mode) || host.st_mode == mode
		     : S_ISDIR(host.st_mode) == S_ISDIR(mode))
		return 0;

	if (d->builder->as_run)
		return strv_add(&d->builder->directories, candidate->path);
	return note(d, new_mode ? NOTE_MODE : NOTE_DIRECTORY, candidate->path);
}

/* For a regular file with the same bytes as its original. */
static int select_same_file(struct delivery *d, struct changes *changes,
			    const struct candidate *candidate, const struct ignore_query *query)
{
	const struct version *present = &candidate->present;
	mode_t flipped = present->mode ^ candidate->original.mode;

	if (!query->ignored && time_compare(present->mtime, candidate->original.mtime) > 0 &&
	    journal_add_rewritten(d->builder->journal, candidate->path, present->mtime) < 0)
		return -ENOMEM;
	if (!d->builder->as_run || !(flipped & ACCESSPERMS))
		return flipped ? note(d, NOTE_MODE, candidate->path) : 0;

	if (array_grow(&changes->items, changes->count, sizeof(struct change)) < 0)
		return -ENOMEM;
	changes->items[changes->count++] = (struct change){
		.path = candidate->path,
		.kind = SBX_MODIFIED,
		.candidate = candidate,
		.ignored_output = query->ignored,
		.top_size = query->top_size,
	};
	return 0;
}

static int select_other(struct delivery *d, struct changes *changes,
			const struct ignore_query *query)
{
	const struct candidate *candidate = sorted_find(SORTED(&changes->candidates), query->path);
	mode_t mode = candidate->present.mode;

	if (query->ignored && !d->selection->with_ignored)
		return 0;
	if (query->is_directory)
		return query->python_cache && mode != 0
			       ? 0
			       : select_directory(d, &changes->candidates, candidate);
	if (query->python_cache || mode == 0 || S_ISLNK(mode))
		return 0;
	if (S_ISREG(mode))
		return select_same_file(d, changes, candidate, query);
	return note(d, NOTE_SPECIAL_FILE, candidate->path);
}

static bool is_other(const struct delivery *d, const struct changes *changes,
		     const struct candidate *candidate)
{
	const struct sorted_paths left_out = { changes->left_out, changes->ignored,
					       sizeof(struct change) };

	if (candidate->in_git || !pathspec_match(d->selection->pathspec, candidate->path))
		return false;
	return !mode_is_file(candidate->present.mode) ||
	       (!sorted_find(SORTED(changes), candidate->path) &&
		!sorted_find(left_out, candidate->path));
}

/* Goes through the selected candidates that are no files of the list of changes. */
static int select_others(struct delivery *d, struct changes *changes, struct sbx_error *err)
{
	const struct candidates *all = &changes->candidates;
	_cleanup_free_ struct ignore_query *queries = calloc(all->count + 1, sizeof(*queries));
	size_t count = 0;

	if (!queries)
		return error_oom(err);
	for (size_t i = 0; i < all->count; i++) {
		const struct candidate *candidate = &all->items[i];
		bool is_directory =
			S_ISDIR(candidate->present.mode) || is_removed_directory(candidate);

		if ((is_directory || candidate->present.mode) && is_other(d, changes, candidate))
			queries[count++] = (struct ignore_query){ .path = candidate->path,
								  .is_directory = is_directory };
	}
	if (count == 0)
		return 0;

	int r = ignore_match(d->builder->tree, TREE_MERGED, d->selection->ignore, queries, count,
			     err);
	if (r < 0)
		return r;
	for (size_t i = 0; i < count; i++) {
		r = select_other(d, changes, &queries[i]);
		if (r < 0)
			return error_errno(err, r, "cannot look at '%s'", queries[i].path);
	}
	if (changes->count > 0)
		qsort(changes->items, changes->count, sizeof(struct change), sorted_compare);
	return 0;
}

/* Fills the notes with the ignored files that a host tool may run. Their order is that of paths. */
static int find_run_unasked(struct delivery *d, const struct changes *changes, struct strv *names)
{
	for (size_t i = 0; i < changes->count; i++) {
		const struct change *change = &changes->items[i];
		const char *who = NULL;

		if (!change->ignored_output || change->kind == SBX_DELETED)
			continue;
		int r = safety_find_host_tool(d->check, change->path, &who);
		if (r >= 0 && who)
			r = note(d, NOTE_RUNS_UNASKED, change->path);
		if (r >= 0 && who)
			r = strv_add(names, path_basename(change->path));
		if (r < 0)
			return r;
	}
	strv_sort(names);
	return 0;
}

/* The removal of such a file is held back too if it may be a move, or no copy would be left. */
static int hold_back(struct delivery *d, struct changes *changes)
{
	_cleanup_strv_ struct strv names = { 0 };
	size_t kept = 0;

	int r = find_run_unasked(d, changes, &names);
	for (size_t i = 0; r >= 0 && i < changes->count; i++) {
		struct change change = changes->items[i];
		bool removed = change.kind == SBX_DELETED;
		const char *who = NULL;

		if (change.ignored_output && !removed && change.python_cache)
			continue;
		if (change.ignored_output &&
		    sorted_find(SORTED(&names), path_basename(change.path)))
			r = safety_find_host_tool(d->check, change.path, &who);
		change.top_size = who ? strlen(change.path) : change.top_size;
		if (!who)
			changes->items[kept++] = change;
		else if ((r = array_grow(&changes->left_out, changes->ignored, sizeof(change))) >=
			 0)
			changes->left_out[changes->ignored++] = change;
	}
	changes->count = kept;
	return r;
}

int delivery_select(struct delivery *delivery, struct changes *changes, struct sbx_error *err)
{
	int r = select_others(delivery, changes, err);
	if (r < 0 || !delivery->builder->as_run)
		return r;

	r = hold_back(delivery, changes);
	return r < 0 ? error_errno(err, r, "cannot look at the ignored output") : 0;
}

static bool is_git_directory(const struct candidate *candidate)
{
	return streq(path_basename(candidate->path), ".git");
}

/* Whether a file that the journal removes below @directory is added under another directory. */
static bool is_moved(const struct journal *journal, const char *directory)
{
	struct sorted_range below = sorted_below(SORTED(journal), directory);

	while (below.first < below.end && !mode_is_file(journal->items[below.first].before.mode))
		below.first++;
	if (below.first == below.end)
		return false;

	const char *tail = journal->items[below.first].path + strlen(directory);
	for (size_t i = 0; i < journal->count; i++)
		if (journal->items[i].original.mode == 0 && journal->items[i].sandbox.mode != 0 &&
		    text_ends_with(journal->items[i].path, tail))
			return true;
	return false;
}

static int check_repositories(struct delivery *d, const struct candidates *all,
			      struct sbx_error *err)
{
	const struct journal *journal = d->builder->journal;
	bool any_new = false;

	for (size_t i = 0; i < all->count; i++) {
		const struct candidate *candidate = &all->items[i];

		if (!is_git_directory(candidate) ||
		    !candidate->original.mode == !candidate->present.mode)
			continue;
		any_new |= candidate->present.mode != 0;
		if (pathspec_match(d->selection->pathspec, candidate->path) &&
		    note(d, NOTE_REPOSITORY, candidate->path) < 0)
			return error_oom(err);
	}

	for (size_t i = 0; i < journal->count; i++) {
		const struct journal_entry *entry = &journal->items[i];
		struct stat host;

		if (!S_ISDIR(entry->before.mode) || S_ISDIR(entry->after.mode))
			continue;

		_cleanup_free_ char *git = path_join(entry->path, ".git");
		int r = git ? host_dir_stat(d->builder->host, git, &host) : -ENOMEM;
		if (r < 0 && r != -EACCES)
			return error_errno(err, r, "cannot look at '%s'", entry->path);
		if (r >= 0 && host.st_mode != 0 && (any_new || is_moved(journal, entry->path)))
			return error_set(
				err, -EPERM,
				"nothing was written: the files of '%s' would move away "
				"from the .git inside it; move that directory yourself, or "
				"leave both its names out with ':!PATH'",
				entry->path);
	}
	return 0;
}

/* A mode that the umask decides counts as carried, unless it differs by more than a usual umask. */
static bool loses_mode(const struct journal_entry *entry, mode_t mode)
{
	const struct journal_version *after = &entry->after;

	if (S_ISLNK(mode) || mode == entry->original.mode ||
	    (mode & S_IFMT) != (after->mode & S_IFMT))
		return false;
	/* A new directory inherits the setgid bit. */
	if (S_ISDIR(mode))
		mode = (mode & ~(mode_t)S_ISGID) | (after->mode & S_ISGID);
	if (after->exact)
		return after->mode != mode;
	return (mode & S_IWOTH) || ((after->mode ^ mode) & ~(mode_t)(S_IWGRP | S_IWOTH));
}

static int compare_content(const void *left, const void *right)
{
	const struct candidate *a = *(const struct candidate *const *)left;
	const struct candidate *b = *(const struct candidate *const *)right;

	if (a->present.content != b->present.content)
		return a->present.content < b->present.content ? -1 : 1;
	return strcmp(a->path, b->path);
}

/* Names of one file have the same content in the upper layer. */
static int note_hard_links(struct delivery *d, const struct changes *changes)
{
	const struct candidates *all = &changes->candidates;
	_cleanup_free_ const struct candidate **files = calloc(all->count + 1, sizeof(void *));
	size_t count = 0;
	int r = files ? 0 : -ENOMEM;

	for (size_t i = 0; files && i < all->count; i++)
		if (S_ISREG(all->items[i].present.mode) && all->items[i].present.content != 0)
			files[count++] = &all->items[i];
	if (count > 0)
		qsort(files, count, sizeof(void *), compare_content);

	for (size_t i = 0; r >= 0 && i < count; i++) {
		uint64_t content = files[i]->present.content;

		if (((i > 0 && files[i - 1]->present.content == content) ||
		     (i + 1 < count && files[i + 1]->present.content == content)) &&
		    sorted_find(SORTED(changes), files[i]->path))
			r = note(d, NOTE_HARD_LINK, files[i]->path);
	}
	return r;
}

int delivery_check(struct delivery *delivery, const struct changes *changes, struct sbx_error *err)
{
	const struct journal *journal = delivery->builder->journal;

	int r = note_hard_links(delivery, changes);
	for (size_t i = 0; r >= 0 && i < journal->count; i++) {
		const struct journal_entry *entry = &journal->items[i];
		const struct candidate *candidate =
			sorted_find(SORTED(&changes->candidates), entry->path);

		if (candidate && entry->after.mode &&
		    loses_mode(entry,
			       entry->sandbox.mode ? entry->sandbox.mode : candidate->present.mode))
			r = note(delivery, NOTE_MODE, entry->path);
	}
	return r < 0 ? error_oom(err) : check_repositories(delivery, &changes->candidates, err);
}

static void report_paths(const struct delivery *d, const char *start, const char *what,
			 const struct strv *paths)
{
	_cleanup_free_ char *summary = paths->count > 0 ? paths_summary(paths) : NULL;

	if (summary)
		report_notice(d->check->reporter, "%s %s: %s", start, what, summary);
}

void delivery_report(const struct delivery *delivery, const struct changes *changes, bool dry_run)
{
	_cleanup_strv_ struct strv output = { 0 };

	if (delivery->builder->as_run && !dry_run &&
	    changes_topmost(changes->items, changes->count, &output) >= 0)
		report_paths(delivery, "applied", "ignored output", &output);
	for (size_t i = 0; i < NOTE_COUNT; i++)
		report_paths(delivery,
			     i == NOTE_RUNS_UNASKED ? "warning: apply leaves out"
						    : "apply leaves out",
			     note_texts[i], &delivery->notes[i]);
}
