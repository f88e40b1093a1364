/*
 * The inode numbers that the client sees. A file's own number is the base's, or one from the upper
 * layer. Two files can have the same: the host reuses the number of a file that the sandbox has
 * copied or still holds, or a bind mount shows a directory twice. diff(1) and cp(1) would take them
 * for one, so the later node gets another. Its low 32 bits stay, which is all that git compares.
 */
#include "fs/tree/internal.h"

#define NUMBER_STEP ((UINT64_C(1) << 50) + (UINT64_C(1) << 32))

/* Whether the node is just a name of a host file, whose number no other host file can have. */
static bool is_host_file(const struct tree *tree, const struct node *node)
{
	return base_is_live(tree->base) && !node->inode && !S_ISDIR(node->type) &&
	       (!(node->flags & NODE_STALE) || node->hold);
}

static bool is_taken(const struct tree *tree, const struct node *node, uint64_t number)
{
	const struct table_link *link = table_find(&tree->numbers, hash_number(number), NULL);
	if (!link)
		return false;

	const struct node *other =
		(const void *)((const char *)link - offsetof(struct node, number_link));
	return !is_host_file(tree, node) || !is_host_file(tree, other) ||
	       node->own_number != other->own_number;
}

void number_release(struct tree *tree, struct node *node)
{
	if (node->number)
		table_remove(&tree->numbers, &node->number_link);
	node->number = 0;
}

int number_assign(struct tree *tree, struct node *node, struct stat *status)
{
	/* A file with an inode may have shared its number until it got that. */
	if (!node->number || node->own_number != status->st_ino || node->inode) {
		uint64_t number = node->number && node->own_number == status->st_ino
					  ? node->number
					  : status->st_ino;

		number_release(tree, node);
		node->own_number = status->st_ino;
		while (number == 0 || is_taken(tree, node, number))
			number += NUMBER_STEP;
		if (table_add(&tree->numbers, &node->number_link, hash_number(number)) < 0)
			return -ENOMEM;
		node->number = number;
	}
	status->st_ino = node->number;
	return 0;
}
