/*
 * Catching up: the copying that large renames and removals leave for later.
 *
 * The work is found in the index, and not in a queue, so it survives a crash. Others use the tree
 * between any two steps, so a step names its file by inode id or base path, and looks it up anew.
 * What is past a limit gets a flag, or each catch-up would copy as much again.
 */
#include "fs/tree/catch_up.h"

#include "common/text.h"

enum {
	MOVED_BYTES_MAX = 1 << 30,
	REMOVED_BYTES_MAX = 256 << 20,
	REMOVED_FILES_MAX = 10000,
};

struct catch_up {
	struct tree *tree;
	tree_yield_fn *yield;
	void *data;
	bool stopped;
};

/* Ends a step that returned @result. False if no more should follow. */
static bool go_on(struct catch_up *run, int result)
{
	if (result == -ENOTCONN) {
		run->stopped = true;
		return false;
	}
	tree_end_operation(run->tree);
	run->stopped = (run->yield && !run->yield(run->data)) || result == -ENOSPC;
	return !run->stopped;
}

/* One file to copy. Those of least @rank go first. */
struct chore {
	uint64_t rank;
	uint64_t size;
	uint64_t inode;	  /* of a renamed file */
	const char *path; /* of a removed one */
};

struct chores {
	struct chore *items;
	size_t count;
};

static void chores_clear(struct chores *chores)
{
	free(chores->items);
}

static void chores_add(struct chores *chores, struct chore chore)
{
	if (array_grow(&chores->items, chores->count, sizeof(chore)) == 0)
		chores->items[chores->count++] = chore;
}

static int compare_chores(const void *a, const void *b)
{
	const struct chore *left = a, *right = b;

	if (left->rank != right->rank)
		return left->rank < right->rank ? -1 : 1;
	return (left->size > right->size) - (left->size < right->size);
}

static void chores_sort(struct chores *chores)
{
	if (chores->count > 0)
		qsort(chores->items, chores->count, sizeof(*chores->items), compare_chores);
}

/* Fills @out for a name of the inode that is not its base path. -ENOENT if it has none. */
static int find_moved_name(struct tree *tree, uint64_t id, struct path_info *out)
{
	const struct inode *inode = index_inode(&tree->upper->index, id);

	for (const struct entry *name = inode ? inode->names : NULL; name; name = name->next_name) {
		info_clear(out);
		*out = (struct path_info){ 0 };

		int r = info_of_entry(tree, name, out);
		if (r < 0 || info_is_moved(out))
			return r;
	}
	return -ENOENT;
}

static int add_renamed_directories(const struct inode *directory, struct numbers *out)
{
	for (const struct entry *child = directory->children; child; child = child->next_sibling) {
		const struct inode_record *record = &child->inode->record;

		if (S_ISDIR(record->mode) && *record->base_path && numbers_add(out, record->id) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int split_directory(struct tree *tree, uint64_t id, struct numbers *queue)
{
	_cleanup_info_ struct path_info info = { 0 };

	int r = find_moved_name(tree, id, &info);
	if (r == 0)
		r = tree_split_moved_directory(tree, info.path.data);
	return r < 0 ? r : add_renamed_directories(info.inode, queue);
}

static void split_directories(struct catch_up *run)
{
	_cleanup_(numbers_clear) struct numbers queue = { 0 };

	TABLE_FOREACH(struct inode, inode, &run->tree->upper->index.inodes)
		if (S_ISDIR(inode->record.mode) && *inode->record.base_path)
			numbers_add(&queue, inode->record.id);
	for (size_t i = 0; i < queue.count; i++)
		if (!go_on(run, split_directory(run->tree, queue.items[i], &queue)))
			break;
}

void tree_split_moved_directories(struct tree *tree)
{
	split_directories(&(struct catch_up){ .tree = tree });
	tree_release_paths(tree);
}

static int copy_moved_file(struct tree *tree, uint64_t id, uint64_t *bytes_left)
{
	_cleanup_info_ struct path_info info = { 0 };

	int r = find_moved_name(tree, id, &info);
	if (r == 0)
		r = info_stat(tree, &info);
	if (r < 0 || !inode_has(info.inode, INODE_BORROWED))
		return r;

	uint64_t size = (uint64_t)info.base.st_size;
	if (size > *bytes_left) {
		struct inode_record record = info.inode->record;

		record.flags |= INODE_FOLLOWS;
		upper_put_inode(tree->upper, &record);
		return upper_commit(tree->upper);
	}

	r = tree_copy_up_path(tree, info.path.data);
	if (r == 0)
		*bytes_left -= size;
	return r;
}

static void copy_moved_files(struct catch_up *run)
{
	_cleanup_(chores_clear) struct chores chores = { 0 };
	uint64_t bytes_left = MOVED_BYTES_MAX;

	TABLE_FOREACH(struct inode, inode, &run->tree->upper->index.inodes)
		if (inode_has(inode, INODE_BORROWED) && !inode_has(inode, INODE_FOLLOWS))
			chores_add(&chores, (struct chore){ .size = inode->record.size,
							    .inode = inode->record.id });
	chores_sort(&chores);

	for (size_t i = 0; i < chores.count; i++)
		if (!go_on(run, UNTIL_DONE(copy_moved_file(run->tree, chores.items[i].inode,
							   &bytes_left))))
			break;
}

static bool awaits_saving(const struct original_record *original)
{
	return original && (original->flags & ORIGINAL_COVERED) &&
	       !(original->flags & (ORIGINAL_SAVED | ORIGINAL_SKIPPED)) &&
	       (S_ISREG(original->mode) || S_ISLNK(original->mode));
}

/* The length of the topmost part of @path that was removed. */
static size_t top_of_removal(const struct tree *tree, const char *path)
{
	struct parent_search search = { .path = path };

	return original_find_parent(tree, &search) ? search.size : strlen(path);
}

/* Ranks each of the sorted @paths by how many went with it, so that a large tree comes last. */
static void rank_removals(const struct tree *tree, const struct strv *paths, struct chores *out)
{
	for (size_t first = 0, end; first < paths->count; first = end) {
		const char *top = paths->items[first];
		size_t size = top_of_removal(tree, top) + 1;

		end = first + 1;
		while (end < paths->count && strncmp(paths->items[end], top, size) == 0)
			end++;
		for (size_t i = first; i < end; i++)
			chores_add(out, (struct chore){
						.rank = end - first,
						.size = original_at(tree, paths->items[i])->size,
						.path = paths->items[i],
					});
	}
}

/* Saves the original if it @fits. One that is still not saved then is not tried again. */
static int save_removed_file(struct tree *tree, const char *path, bool fits)
{
	int r = fits && awaits_saving(original_at(tree, path)) ? original_save(tree, path) : 0;
	if (r < 0 || !awaits_saving(original_at(tree, path)))
		return r;

	original_cover(tree, path, NULL, ORIGINAL_SKIPPED);
	return upper_commit(tree->upper);
}

static void save_removed_files(struct catch_up *run)
{
	_cleanup_(chores_clear) struct chores chores = { 0 };
	_cleanup_strv_ struct strv paths = { 0 };
	uint64_t bytes_left = REMOVED_BYTES_MAX;

	TABLE_FOREACH(struct original, original, &run->tree->upper->index.originals)
		if (awaits_saving(&original->record))
			strv_add(&paths, original->record.path);
	strv_sort(&paths);
	rank_removals(run->tree, &paths, &chores);
	chores_sort(&chores);

	for (size_t i = 0; i < chores.count; i++) {
		const struct chore *chore = &chores.items[i];
		bool fits = i < REMOVED_FILES_MAX && chore->size <= bytes_left;

		bytes_left -= fits ? chore->size : 0;
		if (!go_on(run, UNTIL_DONE(save_removed_file(run->tree, chore->path, fits))))
			break;
	}
}

uint64_t tree_backlog_mark(const struct tree *tree)
{
	return tree->upper->backlog.added;
}

bool tree_has_caught_up(const struct tree *tree, uint64_t mark)
{
	return !base_is_live(tree->base) || tree->upper->backlog.cleared >= mark;
}

void tree_catch_up(struct tree *tree, tree_yield_fn *yield, void *data)
{
	struct catch_up run = { tree, yield, data, false };
	uint64_t mark = tree_backlog_mark(tree);

	if (tree_has_caught_up(tree, mark))
		return;

	tree_end_operation(tree);
	split_directories(&run);
	if (!run.stopped)
		copy_moved_files(&run);
	if (!run.stopped)
		save_removed_files(&run);
	tree_release_paths(tree);
	tree->upper->backlog.cleared = mark;
	tree->upper->backlog.quick_saves = 0;
}
