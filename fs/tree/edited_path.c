/* Keeping a client's nodes right across an edit by path. */
#include "fs/tree/edited_path.h"

int edited_path_begin(struct tree *tree, const char *path, struct edited_path *out)
{
	char *rest;

	if (!tree->edits_are_served)
		return 0;

	_cleanup_free_ char *names = strdup(path);
	struct node **nodes = calloc(strlen(path) / 2 + 2, sizeof(struct node *));
	if (!names || !nodes) {
		free(nodes);
		return -ENOMEM;
	}

	*out = (struct edited_path){ tree, path, nodes, 1 };
	nodes[0] = tree->root;
	for (char *name = strtok_r(names, "/", &rest); name; name = strtok_r(NULL, "/", &rest)) {
		struct node *node = node_find(tree, nodes[out->count - 1], name);

		if (!node)
			break;
		node_hold(node);
		nodes[out->count++] = node;
	}
	return 0;
}

/* Moves a @node that has lost its only name to what @info shows there now, if that is alike. */
static bool take_over(struct tree *tree, struct node *node, struct node *directory,
		      const char *name, const struct path_info *info)
{
	if (!(S_ISREG(node->type) || S_ISDIR(node->type)) || !node->inode || node->inode->names ||
	    node_find(tree, directory, name) ||
	    node_rebind(tree, node, info->inode, directory, name) < 0)
		return false;

	hold_release(tree, node);
	node_stamp(node, info);
	hold_take(tree, node, info, HOLD_UNREAD);
	if (!node->watch && !(node->flags & NODE_UNWATCHED) &&
	    watcher_add_node(tree, node, directory, info))
		node_recheck(tree, node, RECHECK_ALL);
	invalidate_contents(tree, node);
	return true;
}

/* For one name along the path, whose @node may be NULL. True if that is still the name's node. */
static bool update_name(struct tree *tree, struct node *directory, const char *name,
			struct node *node)
{
	_cleanup_info_ struct path_info parent = { 0 }, info = { 0 };

	bool is_alike = node && info_of_node(tree, directory, &parent) == 0 &&
			info_stat_child(tree, &parent, name, &info) == 0 &&
			node->type == (info.status.st_mode & S_IFMT);
	if (is_alike && node_find(tree, directory, name) == node && node->inode == info.inode) {
		invalidate_contents(tree, node);
		return true;
	}
	if (is_alike && take_over(tree, node, directory, name, &info))
		return true;

	if (node && !node->inode)
		node_make_stale(tree, node);
	if (node)
		invalidate(tree, node, NULL, "");
	invalidate_name(tree, directory, name);
	return false;
}

void edited_path_end(struct edited_path *edited)
{
	struct tree *tree = edited->tree;
	const char *rest = edited->path;

	if (!edited->nodes)
		return;

	invalidate_contents(tree, tree->root);
	for (size_t i = 1; *rest; i++) {
		char name[NAME_SIZE_MAX + 1] = "";
		size_t size = strcspn(rest, "/");

		if (size > NAME_SIZE_MAX)
			break;
		memcpy(name, rest, size);
		rest += size + (rest[size] == '/');
		if (!update_name(tree, edited->nodes[i - 1], name,
				 i < edited->count ? edited->nodes[i] : NULL))
			break;
	}
	while (edited->count > 1)
		node_put(tree, edited->nodes[--edited->count], 1);
	free(TAKE_PTR(edited->nodes));
}
