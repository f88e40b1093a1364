/*
 * Originals: what the base had at each path that the sandbox changed.
 *
 * An original is known by its bytes, which are saved before another version takes its path. A large
 * removal or rename records only sizes and times, and leaves the bytes to catch_up.c. Nothing is
 * saved from a frozen base, which cannot lose it.
 */
#include "common/text.h"
#include "fs/tree/catch_up.h"
#include "fs/tree/cursor.h"
#include "fs/tree/reads.h"

enum {
	/* A larger original is not copied: it is good for as long as the host leaves it alone. */
	SAVED_SIZE_MAX = 1 << 30,
	/* Between two catch-ups, this many small files are saved at once when they are removed. */
	QUICK_SAVES_MAX = 32,
	/* A larger copy is not compared with its original, and so is never dropped as unchanged. */
	COMPARED_SIZE_MAX = 16 << 20,
};

const struct original_record *original_at(const struct tree *tree, const char *path)
{
	return index_original(&tree->upper->index, path, strlen(path));
}

bool original_find_parent(const struct tree *tree, struct parent_search *search)
{
	const struct hash_table *originals = &tree->upper->index.originals;
	const char *path = search->path;

	/* Hashing each parent's path anew would cost the square of the depth. */
	for (const char *slash = path + search->size; *slash && (slash = strchr(slash + 1, '/'));) {
		search->size = (size_t)(slash - path);
		prefix_hash_extend(&search->hash, path, search->size);
		if (table_find(originals, prefix_hash_finish(search->hash, path, search->size),
			       NULL))
			return true;
	}
	return false;
}

const struct original_record *original_moved_above(const struct tree *tree, const char *path)
{
	const struct original_record *nearest = NULL;
	size_t deepest =
		tree->upper->index.moved_count > 0 ? cursor_parent_with_original(tree, path) : 0;

	/* Only the deepest parent is compared, unless its hash was another path's. */
	while (deepest > 0 && !(nearest = index_original(&tree->upper->index, path, deepest))) {
		struct parent_search search = { .path = path };
		size_t end = deepest;

		for (deepest = 0; original_find_parent(tree, &search) && search.size < end;)
			deepest = search.size;
	}
	return nearest && (nearest->flags & ORIGINAL_MOVED) ? nearest : NULL;
}

bool original_matches(const struct original_record *original, const struct stat *status)
{
	return original->mode == status->st_mode && original->size == (uint64_t)status->st_size &&
	       time_compare(original->mtime, status->st_mtim) == 0 &&
	       time_compare(original->ctime, status->st_ctim) == 0;
}

/*
 * The original for @path: the existing record if it still counts, or a new one from @status. A
 * record that covers nothing is replaced once the host has edited the file.
 */
static struct original_record record_of(const struct tree *tree, const char *path,
					const struct stat *status)
{
	const struct original_record *old = original_at(tree, path);
	const struct original_record *moved = original_moved_above(tree, path);

	if (original_counts(old) &&
	    ((old->flags & ORIGINAL_COVERED) || moved || original_matches(old, status)))
		return *old;

	struct original_record record = {
		.path = path,
		.target = "",
		.mode = status->st_mode,
		.size = (uint64_t)status->st_size,
		.mtime = status->st_mtim,
		.ctime = status->st_ctim,
	};
	/* Edited since its parent was renamed: the original is lost, so spoil the ctime. */
	if (moved && base_is_live(tree->base) && time_compare(record.ctime, moved->ctime) > 0)
		record.ctime = moved->ctime;
	return record;
}

static int save_bytes(struct tree *tree, const char *path, struct original_record *record)
{
	_cleanup_blob_ struct blob blob = BLOB_INIT;
	uint64_t size;

	int r = tree_base_open(tree, path, &blob);
	if (r == -EACCES || r == -ENOENT)
		return 0;
	if (r == 0)
		r = content_from_blob(tree, &blob, &record->content, &size);
	if (r != 0)
		return r;

	record->size = size;
	record->flags |= ORIGINAL_SAVED;
	return 0;
}

int original_save(struct tree *tree, const char *path)
{
	const struct original_record *old = original_at(tree, path);
	_cleanup_free_ char *target = NULL;
	struct stat status;

	int r = tree_base_stat(tree, path, &status);
	if (r < 0 && r != -ENOENT)
		return r;
	if (r < 0 || S_ISDIR(status.st_mode)) {
		if (old && !(old->flags & ORIGINAL_COVERED) && !original_moved_above(tree, path))
			upper_drop_original(tree->upper, path);
		return upper_commit(tree->upper);
	}

	struct original_record record = record_of(tree, path, &status);
	if (record.flags & ORIGINAL_SAVED)
		return 0;

	if (base_is_live(tree->base) && original_matches(&record, &status)) {
		if (S_ISREG(record.mode) && record.size <= SAVED_SIZE_MAX) {
			r = save_bytes(tree, path, &record);
		} else if (S_ISLNK(record.mode)) {
			r = tree->base->ops->read_link(tree->base, path, &target);
			record.target = target;
			record.flags |= ORIGINAL_SAVED;
		}
	}
	if (r < 0)
		return r;

	upper_put_original(tree->upper, &record);
	return commit_with_content(tree, record.content);
}

int original_save_if_removed(struct tree *tree, const char *path)
{
	/* Without such a record, a base file at @path is new on the host, and was never shown. */
	return original_at(tree, path) || original_moved_above(tree, path)
		       ? original_save(tree, path)
		       : 0;
}

void original_prepare_removal(struct tree *tree, const struct path_info *info)
{
	struct backlog *backlog = &tree->upper->backlog;

	if (!base_is_live(tree->base) || !info->in_base || S_ISDIR(info->status.st_mode))
		return;

	/* A removal must work on a full disk, so a failure to save is not reported. */
	backlog_add(tree);
	if (backlog->quick_saves < QUICK_SAVES_MAX && info->base.st_size <= MOVE_COPY_MAX) {
		backlog->quick_saves++;
		original_save(tree, info_base_path(info));
	}
}

void original_note_mode(struct tree *tree, const struct path_info *info)
{
	if (!base_is_live(tree->base) || !info->in_base || info_is_moved(info))
		return;

	struct original_record record = record_of(tree, info_base_path(info), &info->base);
	upper_put_original(tree->upper, &record);
}

void original_cover(struct tree *tree, const char *path, const struct stat *status, unsigned flags)
{
	const struct original_record *old = original_at(tree, path);

	if (!old && !status)
		return;

	struct original_record record = status ? record_of(tree, path, status) : *old;
	record.flags |= ORIGINAL_COVERED | flags;
	upper_put_original(tree->upper, &record);
}

void original_uncover(struct tree *tree, const char *path, bool notes_mode)
{
	const struct original_record *old = original_at(tree, path);

	if (!old || !notes_mode || !base_is_live(tree->base)) {
		upper_drop_original(tree->upper, path);
		return;
	}

	struct original_record record = *old;
	record.flags = 0;
	record.content = 0;
	upper_put_original(tree->upper, &record);
}

void original_cover_directory(struct tree *tree, const char *path, mode_t mode, bool moved)
{
	const struct original_record *old = original_at(tree, path);

	if (moved && old && (old->flags & ORIGINAL_MOVED))
		return;
	/* The sandbox removed a file here, and the host has since made a directory: keep that. */
	if (!moved && old && !S_ISDIR(old->mode) && (old->flags & ORIGINAL_COVERED))
		return;

	struct original_record record = {
		.path = path,
		.flags = ORIGINAL_COVERED | (moved ? ORIGINAL_MOVED : 0),
		.mode = mode,
		.ctime = time_now(),
	};
	upper_put_original(tree->upper, &record);
}

bool original_is_unread(const struct tree *tree, const char *path, const struct stat *status)
{
	const struct index *index = &tree->upper->index;

	/* The kernel never sends a read for an empty file, so that cannot count as unread. */
	if (status->st_size == 0 || !is_host_edit(tree, status->st_ctim))
		return false;

	const struct original_record *seen = index_seen(index, path);
	return !seen || time_compare(seen->ctime, status->st_ctim) != 0;
}

void original_note_read(struct tree *tree, const char *path, const struct stat *status,
			const struct blob *bytes)
{
	_cleanup_(version_clear) struct version file = { 0 };

	/* A full disk is no reason to fail a read. The host edit then stays unread. */
	if (version_of_base(path, status, &file) < 0 || reads_note(tree, path, &file, bytes, 0) < 0)
		return;
	if (!original_is_unread(tree, path, status) || rules_in_git_dir(tree->rules, path))
		return;

	/* If this fails, apply may report a needless conflict. That is no reason to fail a read. */
	upper_put_seen(tree->upper, path, status->st_ctim);
	upper_commit(tree->upper);
}

static bool is_like_original(struct tree *tree, const struct inode_record *file,
			     const struct original_record *original)
{
	_cleanup_blob_ struct blob present = BLOB_INIT, saved = BLOB_INIT;

	if (S_ISLNK(file->mode))
		return streq(file->target, original->target);
	return content_open_blob(tree->upper, file->content, O_RDONLY, &present, NULL) == 0 &&
	       content_open_blob(tree->upper, original->content, O_RDONLY, &saved, NULL) == 0 &&
	       blob_equal(&present, &saved) == 1;
}

bool original_drop_unchanged_copy(struct tree *tree, const struct path_info *info)
{
	const struct inode *inode = info->inode;
	const char *path = info->path.data;
	struct stat status;

	if (!inode || S_ISDIR(inode->record.mode) || inode_has(inode, INODE_BORROWED) ||
	    inode->name_count != 1 || !info->has_implied || !streq(path, info->implied.data))
		return false;

	const struct original_record *original = original_at(tree, path);
	if (!original || !(original->flags & ORIGINAL_SAVED) ||
	    original->size != inode->record.size || original->size > COMPARED_SIZE_MAX ||
	    original->mode != inode->record.mode)
		return false;

	int r = tree_base_stat(tree, path, &status);
	if (r == 0 ? original_matches(original, &status) : r != -ENOENT)
		return false;
	if (!is_like_original(tree, &inode->record, original))
		return false;

	upper_put_name(tree->upper, inode->names->directory, inode->names->name, 0,
		       (struct timespec){ 0 });
	upper_drop_original(tree->upper, path);
	return upper_commit(tree->upper) == 0;
}
