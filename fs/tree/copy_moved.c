/*
 * Copying what renamed files and directories borrow from the base. Afterwards no path shows another
 * path's contents. One path can then be edited without regard to the others, and a host edit under
 * an old name no longer shows under the new one.
 */
#include "common/path.h"
#include "fs/tree/catch_up.h"

enum {
	/* A renamed directory within these limits is copied before the rename returns. */
	SMALL_NAMES_MAX = 256,
	SMALL_BYTES_MAX = 4 << 20,
};

static int copy_if_moved(struct tree *tree, const char *path)
{
	_cleanup_info_ struct path_info info = { 0 };

	int r = info_stat_path(tree, path, &info);
	if (r == 0 && info.in_base && info_is_moved(&info))
		r = tree_copy_up_path(tree, path);
	return r == -ENOENT ? 0 : r;
}

static void put_without_base_path(struct tree *tree, const struct path_info *info)
{
	struct inode_record record = inode_record_of(tree, info);
	struct stat status;

	record.flags = INODE_OWN_MODE;
	record.base_path = "";
	upper_put_inode(tree->upper, &record);
	xattrs_keep(tree, info);
	original_cover_directory(tree, info_base_path(info), info->base.st_mode, false);
	/* It will show the base directory at its new name, which has no watch yet. */
	if (tree_base_stat(tree, info->path.data, &status) == 0)
		watcher_rescan(tree, RESCAN_CHANGED);
}

/* A directory whose base path the host has removed keeps it, so that the loss is reported. */
static bool is_moved_directory(const struct path_info *info)
{
	return info->inode && info->in_base && S_ISDIR(info->status.st_mode) && info_is_moved(info);
}

static int clear_base_path(struct tree *tree, const char *path)
{
	_cleanup_info_ struct path_info info = { 0 };

	int r = info_stat_path(tree, path, &info);
	if (r == 0 && is_moved_directory(&info))
		put_without_base_path(tree, &info);
	else if (r == 0)
		keep_replaced_path(tree, &info, false);
	return r == -ENOENT ? 0 : r;
}

static int give_inode(struct tree *tree, const struct path_info *info, void *directory)
{
	const char *name = path_basename(info->path.data);
	struct found found;

	if (info->inode || !info->in_base)
		return 0;

	int r = node_lookup_unheld(tree, directory, name, &found);
	if (r < 0)
		return r == -ENOENT ? 0 : r;
	r = node_ensure_inode(tree, found.node);
	if (r == 0 && inode_has(found.node->inode, INODE_BORROWED))
		watcher_poll_node(tree, found.node);
	node_put(tree, found.node, 1);
	return r;
}

/* Adds to the frame what a rename of the child alone would have recorded. */
static int put_as_renamed(struct tree *tree, const struct path_info *info, void *data)
{
	(void)data;
	keep_replaced_path(tree, info, false);
	if (!info->in_base)
		return 0;
	if (!info->inode)
		return -ESTALE;

	if (!S_ISDIR(info->status.st_mode)) {
		original_cover(tree, info_base_path(info), &info->base, 0);
	} else if (info->kind == BASE_PATH_IMPLIED) {
		struct inode_record record = inode_record_of(tree, info);

		record.base_path = info_base_path(info);
		upper_put_inode(tree->upper, &record);
		original_cover_directory(tree, record.base_path, info->base.st_mode, true);
	}
	return 0;
}

/* Whether the directory must keep its base path for the rules: it is git's, or hides an entry. */
static bool needs_base_path(struct tree *tree, const struct path_info *info)
{
	_cleanup_strv_ struct strv names = { 0 };
	const char *base_path = info_base_path(info);

	if (info->verdict.traits & PATH_GIT)
		return true;
	if (!rules_reach_below(tree->rules, base_path))
		return false;
	if (tree_base_list(tree, base_path, &names) < 0)
		return true;

	STRV_FOREACH(name, &names) {
		_cleanup_free_ char *path = path_join(base_path, name);
		struct stat status;

		if (!path || (tree_base_stat(tree, path, &status) == 0 &&
			      (rules_check(tree->rules, path, S_ISDIR(status.st_mode)).traits &
			       PATH_HIDDEN)))
			return true;
	}
	return false;
}

int tree_split_moved_directory(struct tree *tree, const char *path)
{
	_cleanup_info_ struct path_info info = { 0 };
	struct node *node;

	int r = info_stat_path(tree, path, &info);
	if (r < 0 || !is_moved_directory(&info))
		return r;
	r = tree_lookup_path(tree, path, &node);
	if (r < 0)
		return r;

	r = tree_each_child(tree, &info, give_inode, node);
	node_put(tree, node, 1);
	if (r == 0)
		r = tree_each_child(tree, &info, put_as_renamed, NULL);
	if (r < 0) {
		upper_discard_frame(tree->upper);
		return r;
	}
	if (needs_base_path(tree, &info)) {
		struct inode_record record = inode_record_of(tree, &info);

		/* No longer inherited, so it outlasts the base's directory. */
		record.flags = INODE_OWN_MODE;
		upper_put_inode(tree->upper, &record);
		xattrs_keep(tree, &info);
	} else {
		put_without_base_path(tree, &info);
	}
	return upper_commit(tree->upper);
}

/* Adds to one frame, because clearing a parent's base path alters those of its children. */
static int clear_base_paths(struct tree *tree, const struct strv *paths)
{
	STRV_FOREACH(path, paths) {
		int r = clear_base_path(tree, path);
		if (r < 0) {
			upper_discard_frame(tree->upper);
			return r;
		}
	}
	return 0;
}

/* What a renamed directory holds. */
struct descendants {
	struct strv *paths;
	uint64_t bytes;
};

static int add_descendant(struct tree *tree, const struct path_info *info, void *data)
{
	struct descendants *descendants = data;
	bool borrows = info->in_base && S_ISREG(info->status.st_mode);
	uint64_t size = borrows ? (uint64_t)info->status.st_size : 0;

	descendants->bytes += size;
	if (size > MOVE_COPY_MAX || descendants->bytes > SMALL_BYTES_MAX ||
	    descendants->paths->count > SMALL_NAMES_MAX || (info->verdict.traits & PATH_GIT))
		return -E2BIG;
	return visit_add_path(tree, info, descendants->paths);
}

int tree_copy_moved_directory(struct tree *tree, const char *directory)
{
	_cleanup_strv_ struct strv paths = { 0 };
	struct descendants descendants = { &paths, 0 };
	_cleanup_info_ struct path_info info = { 0 };

	int r = info_stat_path(tree, directory, &info);
	if (r < 0 || !info.in_base || !info_is_moved(&info))
		return r;

	r = add_descendant(tree, &info, &descendants);
	if (r >= 0)
		r = tree_walk(tree, directory, add_descendant, &descendants);
	for (size_t i = 0; r == 0 && i < paths.count; i++)
		r = copy_if_moved(tree, paths.items[i]);
	tree_release_paths(tree);
	if (r == 0)
		r = clear_base_paths(tree, &paths);
	return r < 0 ? r : upper_commit(tree->upper);
}

int tree_copy_moved(struct tree *tree, struct sbx_error *err)
{
	_cleanup_strv_ struct strv paths = { 0 };

	tree->ignores_rules = true;
	tree_end_operation(tree);
	if (tree->moved_are_copied)
		return 0;

	int r = tree_upper_paths(tree, &paths);
	for (size_t i = 0; r == 0 && i < paths.count; i++)
		if ((r = copy_if_moved(tree, paths.items[i])) < 0)
			return error_errno(err, r, "cannot copy the renamed '%s'", paths.items[i]);
	tree_release_paths(tree);
	if (r == 0)
		r = clear_base_paths(tree, &paths);
	TABLE_FOREACH(struct original, original, &tree->upper->index.originals)
		if (r == 0 && (original->record.flags & ORIGINAL_MOVED))
			original_cover_directory(tree, original->record.path, original->record.mode,
						 false);
	if (r == 0)
		r = upper_commit(tree->upper);
	if (r < 0)
		return error_errno(err, r, "cannot copy what was renamed");

	tree->moved_are_copied = true;
	return 0;
}
