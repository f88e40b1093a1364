/*
 * Keeping base files open, so that a command keeps a file's bytes when the host replaces it.
 *
 * The client opens a file that it has looked up without a word, so any node may be an open file.
 * Each is therefore held from its lookup until it is freed. When descriptors run out, the holds
 * that are least needed go first. A replaced file without a hold gives -ESTALE, and never the
 * bytes of its successor.
 */
#include <fcntl.h>

#include "fs/tree/internal.h"

struct hold {
	struct hold *older, *newer; /* of the same need */
	struct node *node;
	uint64_t served; /* bytes */
	uint64_t size;
	int fd;
	enum hold_need need;
	char base_path[];
};

static void unlist(struct holds *holds, const struct hold *hold)
{
	*(hold->older ? &hold->older->newer : &holds->oldest[hold->need]) = hold->newer;
	*(hold->newer ? &hold->newer->older : &holds->newest[hold->need]) = hold->older;
}

static void list_as_newest(struct holds *holds, struct hold *hold, enum hold_need need)
{
	hold->need = need;
	hold->newer = NULL;
	hold->older = holds->newest[need];
	*(hold->older ? &hold->older->newer : &holds->oldest[need]) = hold;
	holds->newest[need] = hold;
}

void tree_set_hold_limit(struct tree *tree, size_t limit)
{
	tree->holds.limit = base_is_live(tree->base) ? limit : 0;
}

void hold_release(struct tree *tree, struct node *node)
{
	struct hold *hold = TAKE_PTR(node->hold);

	if (!hold)
		return;
	unlist(&tree->holds, hold);
	tree->holds.count--;
	close(hold->fd);
	free(hold);
}

static bool make_room(struct tree *tree, enum hold_need displaces)
{
	struct holds *holds = &tree->holds;

	for (unsigned need = 0; need <= displaces && holds->count >= holds->limit; need++)
		if (holds->oldest[need])
			hold_release(tree, holds->oldest[need]->node);
	return holds->count < holds->limit;
}

/* Opens @base_path, without a filter. -ESTALE unless that is still the node's file. */
static int open_own_file(struct tree *tree, const struct node *node, const char *base_path,
			 struct blob *ret)
{
	struct stat status;

	int r = tree->base->ops->open(tree->base, base_path, ret);
	if (r < 0)
		return r == -ENOENT ? -ESTALE : r;
	if (!tree->watcher.active || !node->base_ino)
		return 0;

	r = fstat(ret->fd, &status) < 0 ? negative_errno() : 0;
	if (r == 0 && !base_ino_is_of(node->base_ino, &status))
		r = -ESTALE;
	if (r < 0)
		blob_clear(ret);
	return r;
}

/* Takes the descriptor of @blob, unless memory runs out. */
static int keep(struct tree *tree, struct node *node, const char *base_path, struct blob *blob)
{
	size_t path_size = strlen(base_path) + 1;

	struct hold *hold = malloc(sizeof(*hold) + path_size);
	if (!hold)
		return -ENOMEM;

	*hold = (struct hold){ .node = node, .size = blob->size, .fd = take_fd(&blob->fd) };
	memcpy(hold->base_path, base_path, path_size);
	list_as_newest(&tree->holds, hold, HOLD_UNREAD);
	tree->holds.count++;
	node->hold = hold;
	return 0;
}

int hold_take(struct tree *tree, struct node *node, const struct path_info *info,
	      enum hold_need displaces)
{
	_cleanup_blob_ struct blob blob = BLOB_INIT;

	if (node->hold || !S_ISREG(node->type) || !info->in_base || (node->flags & NODE_REMOTE) ||
	    !make_room(tree, displaces))
		return 0;

	int r = open_own_file(tree, node, info_base_path(info), &blob);
	return r < 0 ? r : keep(tree, node, info_base_path(info), &blob);
}

int hold_open(struct tree *tree, struct node *node, const char *base_path, struct blob *ret)
{
	_cleanup_blob_ struct blob blob = BLOB_INIT;
	struct stat status;
	int r = 0;

	if (!node->hold) {
		r = base_path ? open_own_file(tree, node, base_path, &blob) : -ESTALE;
		if (r == 0 && make_room(tree, HOLD_PARTLY_READ))
			r = keep(tree, node, base_path, &blob);
	}
	if (node->hold) {
		base_path = node->hold->base_path;
		blob.fd = fcntl(node->hold->fd, F_DUPFD_CLOEXEC, 0);
		if (blob.fd < 0 || fstat(blob.fd, &status) < 0)
			return negative_errno();
		blob.size = node->hold->size = (uint64_t)status.st_size;
	}
	if (r == 0)
		r = tree_base_filter(tree, base_path, &blob);
	if (r < 0)
		return r;

	*ret = blob;
	blob = (struct blob)BLOB_INIT;
	return 0;
}

int hold_fd(const struct node *node)
{
	return node->hold ? node->hold->fd : -1;
}

int hold_stat(struct tree *tree, struct node *node, struct stat *ret)
{
	_cleanup_blob_ struct blob filtered = BLOB_INIT;

	int r = hold_open(tree, node, NULL, &filtered);
	if (r < 0)
		return r;
	if (fstat(node->hold->fd, ret) < 0)
		return negative_errno();
	ret->st_size = (off_t)filtered.size;
	ret->st_ino = node->own_number;
	return 0;
}

void node_note_served(struct tree *tree, struct node *node, size_t size)
{
	struct hold *hold = node->hold;

	if (!hold)
		return;

	watcher_note_read(tree, node);
	hold->served += size;
	bool is_cached = hold->served >= hold->size;
	if (is_cached)
		hold->served = 0;
	unlist(&tree->holds, hold);
	list_as_newest(&tree->holds, hold, is_cached ? HOLD_CACHED : HOLD_PARTLY_READ);
	if (is_cached && (node->flags & NODE_REMOTE))
		hold_release(tree, node);
}
