/*
 * Keeping a client's nodes right across a rollback.
 *
 * A node follows its inode, so most open files and working directories go on by themselves. The
 * rest are rejoined by path: a file or directory whose inode the rollback took away stays the same
 * node if the base shows it again, and so does a directory that another takes the place of. The
 * client must then forget the names in that one, though the rollback has touched none of them.
 */
#include "common/path.h"
#include "common/text.h"
#include "fs/tree/cursor.h"
#include "fs/tree/steps.h"

/*
 * The node that the client has at the first @size bytes of @path, or NULL. It may have none for a
 * parent: a rollback can move a directory into one that it brings back.
 */
static struct node *node_at(struct tree *tree, const char *path, size_t size)
{
	_cleanup_free_ char *names = strndup(path, size);
	struct node *node = names ? tree->root : NULL;
	const struct inode *inode = node ? node->inode : NULL;
	char *rest;

	for (char *name = names ? strtok_r(names, "/", &rest) : NULL; name && (node || inode);
	     name = strtok_r(NULL, "/", &rest)) {
		const struct entry *entry = index_entry(&tree->upper->index, inode, name);

		inode = entry ? entry->inode : NULL;
		node = node ? node_find(tree, node, name) : inode ? inode->node : NULL;
	}
	return node;
}

/* Adds where the base's @paths show, which is elsewhere below a renamed directory. */
static int add_shown_paths(struct tree *tree, const struct strv *paths, struct strv *out)
{
	TABLE_FOREACH(struct inode, inode, &tree->upper->index.inodes) {
		if (!S_ISDIR(inode->record.mode) || !*inode->record.base_path)
			continue;
		STRV_FOREACH(path, paths) {
			const char *below = path_below(path, inode->record.base_path);

			if (below && *below &&
			    add_path_of_name(tree, inode->record.id, below, out) < 0)
				return -ENOMEM;
		}
	}
	return 0;
}

int add_paths_of_past(struct tree *tree, const struct past *past, struct strv *out)
{
	_cleanup_strv_ struct strv moved = { 0 };

	TABLE_FOREACH(struct past_item, item, &past->table) {
		const struct record *record = &item->record;
		int r;

		if (record->type == RECORD_NAME)
			r = add_path_of_name(tree, record->name.directory, record->name.name, out);
		else if (record->type == RECORD_INODE || record->type == RECORD_NO_INODE)
			r = add_paths_of_inode(tree, record->inode.id, out);
		else
			r = strv_add(original_moved_above(tree, record->original.path) ? &moved
										       : out,
				     record->original.path);
		if (r < 0)
			return r;
	}
	return moved.count > 0 ? add_shown_paths(tree, &moved, out) : 0;
}

/* Only for watchers, so nothing is looked up if there can be none. */
static struct version version_at(struct tree *tree, const char *path)
{
	_cleanup_info_ struct path_info info = { 0 };

	if (!tree->watcher.wants_notices || info_stat_path(tree, path, &info) < 0)
		return (struct version){ 0 };
	return (struct version){ .mode = info.status.st_mode,
				 .size = (uint64_t)info.status.st_size,
				 .mtime = info.status.st_mtim,
				 .content = info.inode ? info.inode->record.content : 0 };
}

int rejoin_prepare(struct tree *tree, const struct past *past, struct rejoin *out)
{
	out->tree = tree;
	if (tree->nodes.count == 1 && !tree->hooks.pause)
		return 0;
	if (add_paths_of_past(tree, past, &out->paths) < 0)
		return -ENOMEM;
	strv_sort_unique(&out->paths);

	out->nodes = calloc(out->paths.count + 1, sizeof(struct node *));
	out->before = calloc(out->paths.count + 1, sizeof(struct version));
	if (!out->nodes || !out->before)
		return -ENOMEM;
	STRV_FOREACH(path, &out->paths) {
		struct node *node = node_at(tree, path, strlen(path));

		if (node)
			node_hold(node);
		out->before[out->node_count] = version_at(tree, path);
		out->nodes[out->node_count++] = node;
	}
	return 0;
}

void rejoin_clear(struct rejoin *rejoin)
{
	for (size_t i = 0; i < rejoin->node_count; i++)
		node_put(rejoin->tree, rejoin->nodes[i], 1);
	free(rejoin->nodes);
	free(rejoin->before);
	strv_clear(&rejoin->paths);
}

/* Whether the two are the same directory, or versions of one base file. */
static bool continues(const struct node *node, const struct path_info *info)
{
	const char *base_path = info_base_path(info);

	if (node->type != (info->status.st_mode & S_IFMT))
		return false;
	if (S_ISDIR(node->type))
		return true;
	return S_ISREG(node->type) && base_path &&
	       streq(base_path, node->inode ? node->inode->record.base_path : info->path.data);
}

/* Names the node's nameless inode again, as one that only stands for what the base has there. */
static void show_base_through(struct tree *tree, struct node *node, struct node *directory,
			      const struct path_info *info)
{
	if (node_ensure_inode(tree, directory) < 0)
		return;

	struct inode_record record = inode_record_of(tree, info);
	record.id = node->inode->record.id;
	upper_put_inode(tree->upper, &record);
	upper_put(tree->upper, &(struct record){ RECORD_NO_XATTRS, .xattrs.inode = record.id });
	upper_put_name(tree->upper, directory->inode, path_basename(info->path.data), record.id,
		       (struct timespec){ 0 });
	upper_commit(tree->upper);
}

/* For a node that has no name by an inode. @info is what its path shows now. */
static void rejoin_node(struct tree *tree, struct node *node, struct node *directory,
			const struct path_info *info)
{
	if (!info->inode && node->inode) {
		if (info->in_base)
			show_base_through(tree, node, directory, info);
	} else if (info->inode && !info->inode->node && !node->inode) {
		node_attach(tree, node, info->inode);
	} else if (info->inode && (!info->inode->node || S_ISDIR(node->type))) {
		/* A node that the earlier directory still has takes the nameless inode. */
		struct node *other = info->inode->node;
		struct inode *nameless = node->inode;

		if (!nameless)
			return;
		index_clear_node(&tree->upper->index, nameless);
		nameless->node = other;
		if (other) {
			cursor_forget_node(tree->cursor, other);
			other->inode = nameless;
			/* It may yet be rejoined at its own path, where those names would show. */
			for (const struct entry *child = info->inode->children; child;
			     child = child->next_sibling)
				invalidate(tree, NULL, other, child->name);
		}
		node->inode = info->inode;
		info->inode->node = node;
	}
}

static void mark_switched(struct rejoin *rejoin, struct node *directory)
{
	directory->flags |= NODE_SWITCHED;
	rejoin->has_switched = true;
}

/* Watches the base directory that the node shows now. */
static void refresh_node(struct rejoin *rejoin, struct node *node, const struct path_info *info)
{
	struct tree *tree = rejoin->tree;

	if (S_ISDIR(node->type) && node->base_ino != (info->in_base ? info->base.st_ino : 0)) {
		if (node != tree->root)
			mark_switched(rejoin, node);
		if (tree->watcher.active) {
			watcher_remove_node(tree, node);
			watcher_add_directory(tree, node, info);
		}
	}
	if (!info->in_base || node->base_ino != info->base.st_ino)
		hold_release(tree, node);
	node_stamp(node, info);
	invalidate_contents(tree, node);
}

static bool looks_unchanged(const struct version *a, const struct version *b)
{
	return a->mode == b->mode && a->size == b->size && a->content == b->content &&
	       time_compare(a->mtime, b->mtime) == 0;
}

/* For a node without an inode. @info is what its name shows now, or NULL for nothing. */
static bool is_outdated(const struct node *node, const struct path_info *info)
{
	return !info || info->inode || !node_stands_for(node, info);
}

/* @old is the node that the path had, or NULL. */
static void rejoin_path(struct rejoin *rejoin, const char *path, struct node *old,
			const struct version *before)
{
	_cleanup_info_ struct path_info info = { 0 };
	struct tree *tree = rejoin->tree;
	const char *name = path_basename(path);
	struct node *directory = node_at(tree, path, (size_t)(name - path));

	bool shows = info_stat_path(tree, path, &info) == 0;
	if (old && directory && shows && !(old->flags & NODE_STALE) &&
	    !(old->inode && old->inode->names) && continues(old, &info)) {
		const struct inode *inode = old->inode;

		rejoin_node(tree, old, directory, &info);
		if (S_ISDIR(old->type) && old->inode != inode)
			mark_switched(rejoin, old);
	}

	/* The client may know the file though it does not know its directory. */
	if (!directory) {
		if (shows && info.inode && info.inode->node)
			refresh_node(rejoin, info.inode->node, &info);
		return;
	}

	struct node *node = node_find(tree, directory, name);
	if (node && !node->inode && is_outdated(node, shows ? &info : NULL)) {
		node_make_stale(tree, node);
		node = node_find(tree, directory, name);
	}
	if (node && shows)
		refresh_node(rejoin, node, &info);
	if (!node || node != old)
		invalidate_name(tree, directory, name);

	struct version after = version_at(tree, path);
	if (*name && (!looks_unchanged(before, &after) || (old && node != old)))
		notice_edit(tree, directory, name, before->mode & S_IFMT, after.mode & S_IFMT,
			    node != old ? old : NULL);
}

static void retire_if_outdated(struct tree *tree, struct node *node)
{
	_cleanup_info_ struct path_info parent = { 0 }, info = { 0 };

	bool shows = info_of_node(tree, node->parent, &parent) == 0 &&
		     info_stat_child(tree, &parent, node->name, &info) == 0;
	if (is_outdated(node, shows ? &info : NULL))
		node_retire(tree, node);
}

struct switched {
	const struct rejoin *rejoin;
	const struct node *directory;
};

/* Spares the names that are known to be right, since a command may be working in one. */
static int invalidate_child(struct tree *tree, const struct path_info *info, void *data)
{
	const struct switched *switched = data;
	const char *name = path_basename(info->path.data);
	const struct node *node = node_find(tree, switched->directory, name);

	if (!node ||
	    (node->inode && !strv_sorted_contains(&switched->rejoin->paths, info->path.data)))
		invalidate(tree, NULL, switched->directory, name);
	return 0;
}

/* The client has names that a switched directory has lost, and takes its new ones for missing. */
static void forget_switched_names(const struct rejoin *rejoin)
{
	struct tree *tree = rejoin->tree;

	TABLE_FOREACH(struct node, node, &tree->nodes)
		if (!node->inode && !(node->flags & NODE_STALE) &&
		    (node->parent->flags & NODE_SWITCHED))
			retire_if_outdated(tree, node);

	TABLE_FOREACH(struct node, node, &tree->nodes) {
		_cleanup_info_ struct path_info info = { 0 };
		struct switched switched = { rejoin, node };

		if ((node->flags & NODE_SWITCHED) && info_stat_node(tree, node, &info) == 0 &&
		    tree_each_child(tree, &info, invalidate_child, &switched) == -ENOMEM)
			watcher_rescan(tree, RESCAN_ALL);
		node->flags &= (uint16_t)~NODE_SWITCHED;
	}
}

/* A directory at @path whose node has no inode, as an apply leaves it; or NULL. */
static struct node *base_directory_at(struct tree *tree, const char *path)
{
	struct node *node = node_at(tree, path, strlen(path));

	return node && !node->inode && S_ISDIR(node->type) ? node : NULL;
}

void rejoin_finish(struct rejoin *rejoin, size_t position)
{
	_cleanup_(past_clear) struct past past = { 0 };
	_cleanup_strv_ struct strv later = { 0 };
	struct tree *tree = rejoin->tree;

	if (!rejoin->nodes)
		return;

	tree_drop_caches(tree, NULL);
	for (size_t i = 0; i < rejoin->node_count; i++)
		rejoin_path(rejoin, rejoin->paths.items[i], rejoin->nodes[i], &rejoin->before[i]);

	/* What came back under a directory that was gone, or has another name, had no path. */
	if (past_gather(&tree->upper->index.steps, position, &past) < 0 ||
	    add_paths_of_past(tree, &past, &later) < 0)
		watcher_rescan(tree, RESCAN_ALL);
	strv_sort_unique(&later);
	STRV_FOREACH(path, &later)
		if (!strv_sorted_contains(&rejoin->paths, path))
			rejoin_path(rejoin, path, base_directory_at(tree, path),
				    &(struct version){ 0 });
	if (rejoin->has_switched)
		forget_switched_names(rejoin);
	invalidate_contents(tree, tree->root);
}
