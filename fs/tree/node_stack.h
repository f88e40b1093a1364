/* References to the nodes along one path, from which the lookup of a nearby path can go on. */
#pragma once

#include "common/buffer.h"
#include "fs/tree/node.h"

/* Starts zeroed, at the root. */
struct node_stack {
	struct buffer path;
	struct node **nodes; /* one for each name in @path */
	size_t count;
};

/* The node at @depth, where 0 is the root. */
struct node *node_stack_at(struct tree *tree, const struct node_stack *stack, size_t depth);
/* Adds a reference. 0 or -ENOMEM. */
int node_stack_push(struct node_stack *stack, struct node *node, const char *name);
void node_stack_pop(struct tree *tree, struct node_stack *stack);
/* Pops all but the parents of @path. */
void node_stack_keep_parents(struct tree *tree, struct node_stack *stack, const char *path);
void node_stack_clear(struct tree *tree, struct node_stack *stack);
