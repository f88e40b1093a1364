/* The nodes that someone holds: finding, making and freeing them. */
#include "common/text.h"
#include "fs/tree/cursor.h"
#include "fs/tree/steps.h"

enum {
	LOOKUP_TRIES = 8,
};

static uint64_t name_hash(const struct node *directory, const char *name)
{
	return hash_seeded((uintptr_t)directory, name, strlen(name));
}

/* @flags is 0 for the name's node, or NODE_STALE for a former one. */
static struct node *find_by_name(const struct tree *tree, const struct node *directory,
				 const char *name, unsigned flags)
{
	uint64_t hash = name_hash(directory, name);
	struct node *node = NULL;

	while ((node = table_find(&tree->nodes, hash, node)))
		if (node->parent == directory &&
		    (node->flags & (NODE_STALE | (flags ? NODE_NOTICED : 0))) == flags &&
		    streq(node->name, name))
			break;
	return node;
}

struct node *node_find(const struct tree *tree, const struct node *directory, const char *name)
{
	struct node *node = find_by_name(tree, directory, name, 0);
	if (node)
		return node;

	const struct entry *entry = index_entry(&tree->upper->index, directory->inode, name);
	return entry ? entry->inode->node : NULL;
}

struct node *node_find_former(const struct tree *tree, const struct node *directory,
			      const char *name)
{
	return find_by_name(tree, directory, name, NODE_STALE);
}

bool node_has_lost_name(const struct node *node)
{
	return (node->flags & NODE_STALE) ||
	       (node->inode && !node->inode->names && node->inode->record.id != INODE_ROOT);
}

static struct node *node_new(struct tree *tree, struct inode *inode, struct node *directory,
			     const char *name, mode_t mode)
{
	size_t size = inode ? 1 : strlen(name) + 1;

	struct node *node = malloc(sizeof(*node) + size);
	if (!node)
		return NULL;

	*node = (struct node){ .inode = inode, .type = (uint16_t)(mode & S_IFMT) };
	node->name = memcpy(node->first_name, inode ? "" : name, size);
	if (table_add(&tree->nodes, &node->link,
		      inode ? hash_number((uintptr_t)node) : name_hash(directory, name)) < 0) {
		free(node);
		return NULL;
	}

	if (inode) {
		inode->node = node;
	} else {
		node->parent = directory;
		directory->references++;
	}
	return node;
}

struct node *node_new_root(struct tree *tree)
{
	return node_new(tree, tree->upper->index.root, NULL, "", S_IFDIR);
}

struct node *node_new_stale(struct tree *tree, mode_t type)
{
	struct node *node = node_new(tree, NULL, tree->root, "", type);

	if (node)
		node->flags |= NODE_STALE;
	return node;
}

struct node *tree_root(struct tree *tree)
{
	return tree->root;
}

void node_hold(struct node *node)
{
	node->references++;
}

void node_free(struct node *node)
{
	if (node->name != node->first_name)
		free(node->name);
	free(node);
}

void node_put(struct tree *tree, struct node *node, uint64_t references)
{
	for (; node && node != tree->root; references = 1) {
		struct node *parent = node->parent;

		node->references -= references;
		if (node->references > 0)
			return;

		cursor_forget_node(tree->cursor, node);
		tree_drop_caches(tree, node);
		watcher_remove_node(tree, node);
		hold_release(tree, node);
		number_release(tree, node);
		if (node->inode)
			index_clear_node(&tree->upper->index, node->inode);
		table_remove(&tree->nodes, &node->link);
		node_free(node);
		node = parent;
	}
}

void node_attach(struct tree *tree, struct node *node, struct inode *inode)
{
	cursor_forget_node(tree->cursor, node);
	node->inode = inode;
	inode->node = node;
	node_put(tree, TAKE_PTR(node->parent), 1);
}

int node_rebind(struct tree *tree, struct node *node, struct inode *inode, struct node *directory,
		const char *name)
{
	if (!inode) {
		char *copy = strdup(name);
		if (!copy)
			return -ENOMEM;

		if (node->name != node->first_name)
			free(node->name);
		node->name = copy;
		node->parent = directory;
		directory->references++;
		/* This cannot fail: the table has just had room for it. */
		table_remove(&tree->nodes, &node->link);
		table_add(&tree->nodes, &node->link, name_hash(directory, name));
	}

	index_clear_node(&tree->upper->index, node->inode);
	node->inode = inode;
	if (inode)
		inode->node = node;
	node->flags &= (uint16_t) ~(NODE_STALE | NODE_WRITABLE | NODE_BASE_GONE | NODE_LINKABLE);
	return 0;
}

void node_make_stale(struct tree *tree, struct node *node)
{
	cursor_forget_node(tree->cursor, node);
	node->flags |= NODE_STALE;
	watcher_remove_node(tree, node);
}

struct node *node_parent(const struct node *node, const char **ret_name)
{
	const struct entry *entry = node->inode ? node->inode->names : NULL;

	*ret_name = entry ? entry->name : node->name;
	return entry ? entry->directory->node : node->parent;
}

bool node_stands_for(const struct node *node, const struct path_info *info)
{
	return (info->verdict.traits & PATH_PINNED) ||
	       (node->base_ino == info->base.st_ino && node->type == (info->base.st_mode & S_IFMT));
}

static struct node *find_for_info(struct tree *tree, const struct node *directory, const char *name,
				  const struct path_info *info)
{
	if (info->inode) {
		if (info->inode->node && node_is_replaced(tree, info->inode->node, info))
			node_retire(tree, info->inode->node);
		return info->inode->node;
	}

	struct node *node = find_by_name(tree, directory, name, 0);
	if (!node || node_stands_for(node, info))
		return node;

	node_make_stale(tree, node);
	watcher_add_held(tree, node);
	return NULL;
}

int node_get(struct tree *tree, struct node *directory, const char *name, struct path_info *info,
	     struct found *ret)
{
	struct node *node = find_for_info(tree, directory, name, info);

	if (!node) {
		node = node_new(tree, info->inode, directory, name, info->status.st_mode);
		if (!node)
			return -ENOMEM;
		if (info->verdict.traits & PATH_READ_ONLY)
			node->flags |= NODE_READ_ONLY;
		if (info->verdict.traits & PATH_GIT)
			node->flags |= NODE_GIT;

		/* An edit between the stat and the start of the watch has no report: stat again. */
		if (watcher_add_node(tree, node, directory, info)) {
			struct path_info again = *info;

			tree_refresh_base(tree);
			if (info_stat(tree, &again) == 0 && again.inode == info->inode &&
			    again.status.st_ino == info->status.st_ino)
				*info = again;
		}
		node_stamp(node, info);
	}

	node->references++;
	*ret = (struct found){ node, info->status };

	int r = number_assign(tree, node, &ret->status);
	if (r < 0)
		node_put(tree, node, 1);
	return r;
}

int node_get_child(struct tree *tree, struct node *directory, const struct path_info *info,
		   const char *name, enum hold_need displaces, struct found *ret)
{
	for (unsigned tries = 1;; tries++) {
		_cleanup_info_ struct path_info child = { 0 };

		int r = info_stat_child(tree, info, name, &child);
		if (r < 0)
			return r;
		if (child.inode && !child.inode->node && tree->watcher.active &&
		    original_drop_unchanged_copy(tree, &child))
			continue;

		/* Look again if the host has just replaced it. A read reports other failures. */
		r = node_get(tree, directory, name, &child, ret);
		if (r < 0 || displaces == HOLD_NOT_NEEDED ||
		    hold_take(tree, ret->node, &child, displaces) != -ESTALE ||
		    tries >= LOOKUP_TRIES)
			return r;
		node_put(tree, ret->node, 1);
		tree_refresh_base(tree);
	}
}

static int look_up(struct tree *tree, struct node *directory, const char *name,
		   enum hold_need displaces, struct found *ret)
{
	_cleanup_info_ struct path_info info = { 0 };

	if (strlen(name) > NAME_SIZE_MAX)
		return -ENAMETOOLONG;
	if (!S_ISDIR(directory->type))
		return -ENOTDIR;
	if (streq(name, ".") || streq(name, ".."))
		return -EINVAL;

	int r = info_of_node(tree, directory, &info);
	return r < 0 ? r : node_get_child(tree, directory, &info, name, displaces, ret);
}

int node_lookup(struct tree *tree, struct node *directory, const char *name, struct found *ret)
{
	return look_up(tree, directory, name, HOLD_UNREAD, ret);
}

int node_lookup_unheld(struct tree *tree, struct node *directory, const char *name,
		       struct found *ret)
{
	return look_up(tree, directory, name, HOLD_NOT_NEEDED, ret);
}

int node_stat(struct tree *tree, struct node *node, struct stat *ret)
{
	_cleanup_info_ struct path_info info = { 0 };

	if (node_is_self_contained(node)) {
		inode_stat(tree, node->inode, ret);
		return number_assign(tree, node, ret);
	}

	int r = info_stat_node(tree, node, &info);
	if (r == 0)
		*ret = info.status;
	else if (r == -ESTALE)
		r = hold_stat(tree, node, ret);
	return r < 0 ? r : number_assign(tree, node, ret);
}

int node_path(struct tree *tree, const struct node *node, char **ret)
{
	_cleanup_info_ struct path_info info = { 0 };

	int r = info_of_node(tree, node, &info);
	if (r == 0 && info.removed)
		r = -ENOENT;
	if (r == 0)
		*ret = TAKE_PTR(info.path.data);
	return r;
}

const struct node *node_base_directory(const struct node *node)
{
	return node->flags & NODE_GIT ? NULL : node->parent;
}

bool node_is_of_base(const struct node *node)
{
	return !node->inode ||
	       (S_ISDIR(node->type) && (node->base_ino || node->inode->record.id == INODE_ROOT));
}

bool node_is_read_only(const struct node *node)
{
	return node->flags & NODE_READ_ONLY;
}

int tree_permit(struct tree *tree, struct verdict verdict, const char *op, const char *path)
{
	if (tree->ignores_rules || !(verdict.traits & (PATH_HIDDEN | PATH_READ_ONLY)))
		return 0;
	if (tree->hooks.denied)
		tree->hooks.denied(tree->hooks.data, op, path, verdict.rule);
	return -EACCES;
}

int tree_permit_symlink(struct tree *tree, mode_t mode, const char *op, const char *path)
{
	return S_ISLNK(mode) ? tree_permit(tree, rules_check_symlink(tree->rules, path), op, path)
			     : 0;
}

static int check_name(struct tree *tree, const struct entry *entry, const char *op)
{
	_cleanup_info_ struct path_info info = { 0 };

	int r = info_of_entry(tree, entry, &info);
	return r < 0 ? r : tree_permit(tree, info_verdict(tree, &info, false), op, info.path.data);
}

int node_check_writable(struct tree *tree, struct node *node, const char *op)
{
	_cleanup_info_ struct path_info info = { 0 };

	if (node->flags & NODE_WRITABLE)
		return 0;

	int r = info_of_node(tree, node, &info);
	if (r == 0)
		r = tree_permit(tree, info_verdict(tree, &info, S_ISDIR(node->type)), op,
				info.path.data);

	/* Check every hard link: a fork may protect one name of a file that its origin linked. */
	const struct entry *name = node->inode ? node->inode->names : NULL;
	while (r == 0 && name && (name = name->next_name))
		r = check_name(tree, name, op);

	/* The answer can be cached: a file can never be given a name that a rule forbids. */
	if (r == 0 && !tree->ignores_rules)
		node->flags |= NODE_WRITABLE;
	return r;
}

int tree_check_quota(struct tree *tree, uint64_t bytes)
{
	struct tree_quota *quota = &tree->quota;

	do {
		uint64_t used = tree_usage(tree) + quota->outside;

		if (quota->limit == 0 || bytes == 0 ||
		    (used <= quota->limit && bytes <= quota->limit - used))
			return 0;
	} while (checkpoints_make_room(tree));
	quota->refusals++;
	return -ENOSPC;
}
