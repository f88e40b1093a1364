/*
 * Following the host's edits to a live base, for a client that caches what nodes told it.
 *
 * Each base directory is watched from when it gets a node. What a watch cannot vouch for (there are
 * none left, the file system is remote, a file has another name elsewhere) is polled: its size and
 * times are compared on request. If reports are lost, every node is compared once.
 */
#pragma once

#include "fs/tree/node.h"

/* Something to forget. The pointers only identify: the nodes may be gone. */
struct notice {
	const struct node *node;      /* its attributes and contents; if NULL, the name instead */
	const struct node *directory; /* with @name, what leads to it; may be NULL */
	char *name;
};

struct notices {
	struct notice *items;
	size_t count;
};

void notices_clear(struct notices *notices);

/*
 * Starts following, unless the base is frozen, which is false. *@ret_fd is readable when there is
 * news, or -1 if nothing can be watched. It stays the tree's.
 */
bool tree_follow(struct tree *tree, int *ret_fd);
/* Whether there is news that the descriptor does not tell of. */
bool tree_has_notices(const struct tree *tree);
/* Whether some directory has no watch, so that only polling finds the edits in it. */
bool tree_is_partly_unwatched(const struct tree *tree);

/* Hands over the news, all of it with @poll. After a failure the next call makes up for it. */
int tree_take_notices(struct tree *tree, bool poll, struct notices *ret);
