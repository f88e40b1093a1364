/* The paths that may have changed, each with its present version and its original. */
#include "common/path.h"
#include "common/text.h"
#include "fs/tree/catch_up.h"
#include "fs/tree/reads.h"

/* Walks the upper layer's names depth first. Below a renamed directory tree_walk() takes over. */
int tree_upper_paths(struct tree *tree, struct strv *out)
{
	_cleanup_buffer_ struct buffer path = { 0 };
	const struct inode *root = tree->upper->index.root;
	const struct entry *entry = root->children;

	while (entry) {
		size_t size = path.size;
		bool is_renamed =
			S_ISDIR(entry->inode->record.mode) && *entry->inode->record.base_path;

		int r = buffer_append_string(&path, entry->name);
		if (r == 0)
			r = strv_add(out, path.data);
		if (r == 0 && is_renamed)
			r = tree_walk(tree, path.data, visit_add_path, out);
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

/* Adds the base's paths below the renamed @top, except those with an original of their own. */
static int add_moved_paths(struct tree *tree, const char *top, struct strv *out)
{
	_cleanup_strv_ struct strv directories = { 0 };

	int r = strv_add(&directories, top);
	for (size_t i = 0; r == 0 && i < directories.count; i++) {
		_cleanup_strv_ struct strv names = { 0 };

		r = tree_base_list(tree, directories.items[i], &names);
		if (r == -EACCES)
			r = 0;
		for (size_t j = 0; r == 0 && j < names.count; j++) {
			_cleanup_free_ char *path = path_join(directories.items[i], names.items[j]);
			struct stat status;

			if (!path)
				return -ENOMEM;
			if (original_at(tree, path))
				continue;
			r = tree_base_stat(tree, path, &status);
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
	int r = tree_upper_paths(tree, out);

	TABLE_FOREACH(struct original, original, &tree->upper->index.originals) {
		if (r == 0)
			r = strv_add(out, original->record.path);
		if (r == 0 && (original->record.flags & ORIGINAL_MOVED))
			r = add_moved_paths(tree, original->record.path, out);
	}
	strv_sort_unique(out);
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

	version->base_path = strdup(record->path);
	if (!version->base_path)
		return -ENOMEM;
	if (!base_is_live(tree->base))
		return 0;

	int r = tree_base_stat(tree, record->path, &status);
	candidate->original_lost = r < 0 || !original_matches(record, &status);
	return r == -ENOENT ? 0 : r;
}

/* For a path without a record: the base's file if a parent was renamed, and otherwise nothing. */
static int original_from_move(struct tree *tree, struct candidate *candidate)
{
	const struct original_record *moved = original_moved_above(tree, candidate->path);
	struct stat status;

	int r = moved ? tree_base_stat(tree, candidate->path, &status) : -ENOENT;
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

/* Whether an unread host edit was renamed away, as to a backup, and another file put here. */
static bool replaces_unread(struct tree *tree, const struct path_info *info,
			    const struct original_record *record)
{
	const struct stat status = { .st_size = (off_t)record->size, .st_ctim = record->ctime };
	const char *base_path = info_base_path(info);

	return S_ISREG(record->mode) && !S_ISDIR(info->status.st_mode) &&
	       !(base_path && streq(base_path, record->path)) &&
	       original_is_unread(tree, record->path, &status);
}

static int find_original(struct tree *tree, const struct path_info *info,
			 struct candidate *candidate)
{
	const struct original_record *record = original_at(tree, candidate->path);
	bool replaced = record && (record->flags & ORIGINAL_COVERED) &&
			((record->flags & ORIGINAL_SAVED) || record->mode == 0);

	/* A file that still shows the base at its own path has the base's file as its original. */
	if (candidate->present.mode && info->in_base && !info_is_moved(info) && !replaced)
		return version_of_base(candidate->path, &info->base, &candidate->original);
	if (!original_counts(record))
		return original_from_move(tree, candidate);

	candidate->original_unread =
		(record->flags & ORIGINAL_UNREAD) ||
		(candidate->present.mode && replaces_unread(tree, info, record));
	return original_from_record(tree, record, candidate);
}

static void candidate_clear(struct candidate *candidate)
{
	free(candidate->path);
	free(candidate->moved_from);
	version_clear(&candidate->present);
	version_clear(&candidate->original);
}

/*
 * The base path of what the sandbox renamed to @info's path, if the host removed it before it was
 * copied. Otherwise NULL.
 */
static const char *find_lost_source(struct tree *tree, const struct path_info *info)
{
	const struct entry *entry = info->inode ? info->inode->names : NULL;
	const char *rest = "";

	if (info->in_base || (info->inode && !S_ISDIR(info->status.st_mode)))
		return NULL;
	if (!info->inode && tree_find_deepest(tree, info->path.data, &entry, &rest) < 0)
		return NULL;
	if (*rest || !entry)
		return NULL;

	const struct inode_record *record = &entry->inode->record;
	bool is_lost = (record->flags & (INODE_BORROWED | INODE_INHERITED)) && *record->base_path &&
		       !streq(record->base_path, info->path.data);
	return is_lost ? record->base_path : NULL;
}

static int find_present(struct tree *tree, struct path_info *info, struct candidate *candidate)
{
	int r = info_stat_path(tree, candidate->path, info);
	if (r < 0 && r != -ENOENT)
		return r;

	const char *lost = find_lost_source(tree, info);
	if (lost)
		return version_of_base(lost, &(struct stat){ .st_mode = S_IFREG | 0644 },
				       &candidate->present);
	if (r < 0)
		return 0;

	if (info_is_moved(info) && !S_ISDIR(info->status.st_mode) &&
	    !(candidate->moved_from = strdup(info_base_path(info))))
		return -ENOMEM;
	return version_of_info(info, &candidate->present);
}

/* Fills in @candidate, which has only its path. Returns 1 to keep it, and 0 to leave it out. */
static int fill_candidate(struct tree *tree, struct candidate *candidate)
{
	_cleanup_info_ struct path_info info = { 0 };
	const struct version *present = &candidate->present, *original = &candidate->original;

	int r = find_present(tree, &info, candidate);
	if (r == 0)
		r = find_original(tree, &info, candidate);
	if (r < 0)
		return r;

	/* For a missing file, ask the rules again with the type that its original had. */
	unsigned traits = info.verdict.traits;
	if (!present->mode && !info.inode)
		traits = rules_check(tree->rules, candidate->path, S_ISDIR(original->mode)).traits;
	if (traits & (PATH_HIDDEN | PATH_MOUNT_POINT))
		return 0;
	candidate->in_git = traits & PATH_GIT;

	if (!info.inode && (info.in_base || (traits & PATH_PINNED)) && present->mode &&
	    !info_is_moved(&info))
		return 0;
	if (S_ISDIR(present->mode) && (traits & PATH_PINNED) && !original->mode)
		return 0;
	if (S_ISDIR(present->mode) && present->mode == original->mode)
		return 0;
	/* After a removal is applied both versions are absent, but a frozen base has the file. */
	return present->mode || original->mode ||
	       (!base_is_live(tree->base) && original_at(tree, candidate->path));
}

static int add_if_candidate(struct tree *tree, const char *path, struct candidates *out)
{
	struct candidate candidate = { .path = strdup(path) };

	int r = candidate.path ? array_grow(&out->items, out->count, sizeof(candidate)) : -ENOMEM;
	if (r == 0)
		r = fill_candidate(tree, &candidate);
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

	tree_refresh_base(tree);

	int r = gather_paths(tree, &paths);
	for (size_t i = 0; r >= 0 && i < paths.count; i++) {
		path = paths.items[i];
		r = add_if_candidate(tree, path, &candidates);
	}
	if (r >= 0) {
		path = ".";
		r = candidates_check_host_edits(tree, &candidates);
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
