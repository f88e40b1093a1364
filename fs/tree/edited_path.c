/* Keeping a client's nodes right across an edit by path. */
#include "fs/tree/edited_path.h"

/* 0 if nothing shows at @name. Fills the zeroed @out. */
static mode_t type_at(struct tree *tree, const struct node *directory, const char *name,
		      struct path_info *out)
{
	_cleanup_info_ struct path_info parent = { 0 };

	if (!S_ISDIR(directory->type) || info_of_node(tree, directory, &parent) < 0 ||
	    info_stat_child(tree, &parent, name, out) < 0)
		return 0;
	return out->status.st_mode & S_IFMT;
}

int edited_path_begin(struct tree *tree, const char *path, struct edited_path *out)
{
	char *rest;

	if (!tree->edits_are_served)
		return 0;

	struct node_stack *stack = &tree->last_edited;
	node_stack_keep_parents(tree, stack, path);

	_cleanup_free_ char *names = strdup(path + stack->path.size);
	if (!names)
		return -ENOMEM;

	*out = (struct edited_path){ .tree = tree, .path = path, .unchanged_depth = stack->count };
	for (char *name = strtok_r(names, "/", &rest); name; name = strtok_r(NULL, "/", &rest)) {
		struct node *directory = node_stack_at(tree, stack, stack->count);
		struct node *node = node_find(tree, directory, name);

		if (!node) {
			_cleanup_info_ struct path_info info = { 0 };

			out->next_type = type_at(tree, directory, name, &info);
			break;
		}
		if (node_stack_push(stack, node, name) < 0) {
			node_stack_clear(tree, stack);
			return -ENOMEM;
		}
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
	return true;
}

/* Whether @node is still that of @name, where @info shows a file of its type. */
static bool keep_node(struct tree *tree, struct node *node, struct node *directory,
		      const char *name, const struct path_info *info)
{
	if ((node_find(tree, directory, name) != node || node->inode != info->inode) &&
	    !take_over(tree, node, directory, name, info))
		return false;
	invalidate_contents(tree, node);
	return true;
}

/* For the name at @depth along the path. True if its node is still the name's. */
static bool update_name(const struct edited_path *edited, size_t depth, const char *name)
{
	_cleanup_info_ struct path_info info = { 0 };
	struct tree *tree = edited->tree;
	const struct node_stack *stack = &tree->last_edited;
	struct node *directory = node_stack_at(tree, stack, depth - 1);
	struct node *node = depth <= stack->count ? node_stack_at(tree, stack, depth) : NULL;
	mode_t before = node ? node->type : edited->next_type;
	mode_t after = type_at(tree, directory, name, &info);

	bool is_kept = node && before == after && keep_node(tree, node, directory, name, &info);
	if (!is_kept) {
		if (node && !node->inode)
			node_make_stale(tree, node);
		if (node)
			invalidate(tree, node, NULL, "");
		invalidate_name(tree, directory, name);
	}

	bool stays = before == after && (is_kept || !node);
	if (!stays || !edited->keeps_bytes)
		notice_edit(tree, directory, name, before, after, stays ? NULL : node);
	return is_kept;
}

/* The depth of the deepest directory on the path that is still what it was. 0 is the root's. */
static size_t deepest_unchanged(const struct edited_path *edited)
{
	const struct node_stack *stack = &edited->tree->last_edited;
	size_t depth = edited->unchanged_depth;

	/* Dropping a directory's last name drops the directory too. */
	while (depth > 0 && (!S_ISDIR(stack->nodes[depth - 1]->type) ||
			     node_has_lost_name(stack->nodes[depth - 1])))
		depth--;
	return depth;
}

/* Where the name at @depth starts in the path. */
static const char *name_at(const struct edited_path *edited, size_t depth)
{
	const struct node_stack *stack = &edited->tree->last_edited;
	size_t size = stack->path.size;

	for (size_t at = stack->count; at >= depth; at--)
		while (size > 0 && edited->path[--size] != '/')
			continue;
	return edited->path + size + (size > 0);
}

void edited_path_end(struct edited_path *edited)
{
	struct tree *tree = edited->tree;

	if (!tree)
		return;

	size_t depth = deepest_unchanged(edited);
	invalidate_contents(tree, node_stack_at(tree, &tree->last_edited, depth++));
	for (const char *rest = name_at(edited, depth); *rest; depth++) {
		char name[NAME_SIZE_MAX + 1] = "";
		size_t size = strcspn(rest, "/");

		if (size > NAME_SIZE_MAX)
			break;
		memcpy(name, rest, size);
		rest += size + (rest[size] == '/');
		if (!update_name(edited, depth, name))
			break;
	}
	while (tree->last_edited.count >= depth)
		node_stack_pop(tree, &tree->last_edited);
}
