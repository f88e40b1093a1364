/* The paths that may have changed, each with its present version and its original. */
#include "common/path.h"
#include "common/text.h"
#include "fs/tree/internal.h"

/* Follows the names of the upper layer, up to the first renamed directory on each way. */
int tree_own_paths(struct tree *tree, struct strv *out)
{
	_cleanup_buffer_ struct buffer path = { 0 };
	const struct inode *root = tree->upper->index.root;
	const struct entry *entry = root->children;

	while (entry) {
		size_t size = path.size;
		bool is_renamed = S_ISDIR(entry->inode->is.mode) && *entry->inode->is.source;

		int r = buffer_append_string(&path, entry->name);
		if (r == 0)
			r = strv_add(out, path.data);
		if (r == 0 && is_renamed)
			r = place_walk(tree, path.data, place_add_path, out);
		if (r < 0)
			return r;

		if (entry->inode->children && !is_renamed) {
			buffer_append(&path, "/", 1);
			entry = entry->inode->children;
			continue;
		}
		while (!entry->next_sibling && entry->directory != root) {
			entry = entry->directory->names;
			size -= strlen(entry->name) + 1;
		}
		buffer_truncate(&path, size);
		entry = entry->next_sibling;
	}
	return 0;
}

/* Adds what the base has in a directory that was renamed, where nothing says more of it. */
static int add_moved_paths(struct tree *tree, const char *top, struct strv *out)
{
	_cleanup_strv_ struct strv directories = { 0 };

	int r = strv_add(&directories, top);
	for (size_t i = 0; r == 0 && i < directories.count; i++) {
		_cleanup_strv_ struct strv names = { 0 };

		r = source_list(tree, directories.items[i], &names);
		if (r == -EACCES)
			r = 0;
		for (size_t j = 0; r == 0 && j < names.count; j++) {
			_cleanup_free_ char *path = path_join(directories.items[i], names.items[j]);
			struct stat status;

			if (!path)
				return -ENOMEM;
			if (original_at(tree, path))
				continue;
			r = source_stat(tree, path, &status);
			if (r == 0 && S_ISDIR(status.st_mode) &&
			    !(rules_check(tree->rules, path, true).traits & PATH_HIDDEN))
				r = strv_add(&directories, path);
			if (r == 0)
				r = strv_add(out, path);
			if (r == -ENOENT || r == -EACCES)
				r = 0;
		}
	}
	return r;
}

static int gather_paths(struct tree *tree, struct strv *out)
{
	int r = tree_own_paths(tree, out);

	TABLE_FOREACH(struct original, original, &tree->upper->index.originals) {
		if (r == 0)
			r = strv_add(out, original->is.path);
		if (r == 0 && (original->is.flags & ORIGINAL_MOVED))
			r = add_moved_paths(tree, original->is.path, out);
	}
	strv_sort(out);
	return r;
}

static int original_from_record(struct tree *tree, const struct original_record *record,
				struct candidate *candidate)
{
	struct version *version = &candidate->original;
	struct stat status;

	*version = (struct version){ record->mode, record->size, record->mtime, record->ctime,
				     .content = record->content };
	if (record->mode == 0 || S_ISDIR(record->mode))
		return 0;
	if (record->flags & ORIGINAL_SAVED)
		return *record->target && !(version->target = strdup(record->target)) ? -ENOMEM : 0;

	version->source = strdup(record->path);
	if (!version->source)
		return -ENOMEM;
	if (!base_is_live(tree->base))
		return 0;

	int r = source_stat(tree, record->path, &status);
	candidate->original_lost = r < 0 || !original_matches(record, &status);
	return r == -ENOENT ? 0 : r;
}

/* For a path without a record: the base's file if it left with its directory, and else nothing. */
static int original_from_move(struct tree *tree, struct candidate *candidate)
{
	const struct original_record *moved = original_moved_above(tree, candidate->path);
	struct stat status;

	int r = moved ? source_stat(tree, candidate->path, &status) : -ENOENT;
	if (r < 0)
		return r == -ENOENT ? 0 : r;

	r = version_of_base(candidate->path, &status, &candidate->original);
	if (r == 0 && base_is_live(tree->base) && !S_ISDIR(status.st_mode) &&
	    time_compare(status.st_ctim, moved->ctime) > 0) {
		candidate->original_lost = true;
		candidate->original.ctime = moved->ctime;
	}
	return r;
}

/* Whether another file has the path of a host edit that was set aside unread, as a backup is. */
static bool supplants_unread(struct tree *tree, const struct place *place,
			     const struct original_record *record)
{
	const struct stat status = { .st_size = (off_t)record->size, .st_ctim = record->ctime };
	const char *source = place_source(place);

	return S_ISREG(record->mode) && !S_ISDIR(place->status.st_mode) &&
	       !(source && streq(source, record->path)) &&
	       original_is_unread(tree, record->path, &status);
}

static int find_original(struct tree *tree, const struct place *place, struct candidate *candidate)
{
	const struct original_record *record = original_at(tree, candidate->path);
	bool replaced = record && (record->flags & ORIGINAL_COVERED) &&
			((record->flags & ORIGINAL_SAVED) || record->mode == 0);

	/* What still follows the base at its own path is its own original, host edits and all. */
	if (candidate->present.mode && place->in_base && !place_is_displaced(place) && !replaced)
		return version_of_base(candidate->path, &place->base, &candidate->original);
	if (!original_is_binding(record))
		return original_from_move(tree, candidate);

	candidate->original_unread =
		(record->flags & ORIGINAL_UNREAD) ||
		(candidate->present.mode && supplants_unread(tree, place, record));
	return original_from_record(tree, record, candidate);
}

static void candidate_clear(struct candidate *candidate)
{
	free(candidate->path);
	version_clear(&candidate->present);
	version_clear(&candidate->original);
}

/* Returns 1 if @candidate, which has only its path so far, is one. */
static int examine(struct tree *tree, struct candidate *candidate)
{
	_cleanup_place_ struct place place = { 0 };
	const struct version *present = &candidate->present, *original = &candidate->original;

	int r = place_look_at_path(tree, candidate->path, &place);
	if (r == 0)
		r = version_of_place(&place, &candidate->present);
	if (r == 0 || r == -ENOENT)
		r = find_original(tree, &place, candidate);
	if (r < 0)
		return r;

	/* With nothing there, place_look() could not know the type that the rules may ask for. */
	unsigned traits = place.verdict.traits;
	if (!present->mode && !place.inode)
		traits = rules_check(tree->rules, candidate->path, S_ISDIR(original->mode)).traits;
	if (traits & (PATH_HIDDEN | PATH_MOUNT_POINT))
		return 0;
	candidate->in_git = traits & PATH_GIT;

	if (!place.inode && present->mode && !place_is_displaced(&place))
		return 0;
	if (S_ISDIR(present->mode) && (traits & PATH_PINNED) && !original->mode)
		return 0;
	if (S_ISDIR(present->mode) && present->mode == original->mode)
		return 0;
	/* A frozen base still has the file whose removal was applied. */
	return present->mode || original->mode ||
	       (!base_is_live(tree->base) && original_at(tree, candidate->path));
}

static int add_if_candidate(struct tree *tree, const char *path, struct candidates *out)
{
	struct candidate candidate = { .path = strdup(path) };

	int r = candidate.path ? array_grow(&out->items, out->count, sizeof(candidate)) : -ENOMEM;
	if (r == 0)
		r = examine(tree, &candidate);
	if (r > 0)
		out->items[out->count++] = candidate;
	else
		candidate_clear(&candidate);
	return r;
}

int tree_candidates(struct tree *tree, struct candidates *ret, struct sbx_error *err)
{
	_cleanup_strv_ struct strv paths = { 0 };
	struct candidates candidates = { 0 };
	const char *path = ".";

	tree_rest_base(tree);
	int r = gather_paths(tree, &paths);
	for (size_t i = 0; r >= 0 && i < paths.count; i++) {
		path = paths.items[i];
		if (i == 0 || !streq(path, paths.items[i - 1]))
			r = add_if_candidate(tree, path, &candidates);
	}
	if (r < 0) {
		candidates_clear(&candidates);
		return error_errno(err, r, "cannot look for changes in '%s'", path);
	}
	*ret = candidates;
	return 0;
}

void candidates_clear(struct candidates *candidates)
{
	for (size_t i = 0; i < candidates->count; i++)
		candidate_clear(&candidates->items[i]);
	free(candidates->items);
	*candidates = (struct candidates){ 0 };
}
