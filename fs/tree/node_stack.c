#include "fs/tree/node_stack.h"

#include <errno.h>
#include <string.h>

#include "common/path.h"

struct node *node_stack_at(struct tree *tree, const struct node_stack *stack, size_t depth)
{
	return depth > 0 ? stack->nodes[depth - 1] : tree_root(tree);
}

int node_stack_push(struct node_stack *stack, struct node *node, const char *name)
{
	if (array_grow(&stack->nodes, stack->count, sizeof(struct node *)) < 0 ||
	    buffer_reserve(&stack->path, 1 + strlen(name)) < 0)
		return -ENOMEM;

	path_append(&stack->path, name);
	node_hold(node);
	stack->nodes[stack->count++] = node;
	return 0;
}

void node_stack_pop(struct tree *tree, struct node_stack *stack)
{
	size_t size = stack->path.size;

	while (size > 0 && stack->path.data[--size] != '/')
		continue;
	buffer_truncate(&stack->path, size);
	node_put(tree, stack->nodes[--stack->count], 1);
}

void node_stack_keep_parents(struct tree *tree, struct node_stack *stack, const char *path)
{
	size_t shared = path_shared_parent(path, stack->path.data, stack->path.size);

	while (stack->path.size > shared)
		node_stack_pop(tree, stack);
}

void node_stack_clear(struct tree *tree, struct node_stack *stack)
{
	while (stack->count > 0)
		node_stack_pop(tree, stack);
	free(TAKE_PTR(stack->nodes));
	buffer_clear(&stack->path);
}
