/* Learning that the base may have changed: from watches, or by polling where there are none. */
#include "fs/layer/watch.h"
#include "fs/tree/internal.h"

enum {
	/* Watches are shared with the user's editors, which need some too. */
	WATCH_COUNT_MAX = 1 << 16,
	/* With so few nodes it is cheap to look for the edits that nothing reports. */
	GLANCE_COUNT_MAX = 512,
};

struct watched {
	struct table_link link;
	struct node *node;
};

void notices_clear(struct notices *notices)
{
	for (size_t i = 0; i < notices->count; i++)
		free(notices->items[i].name);
	free(notices->items);
	*notices = (struct notices){ 0 };
}

void follower_clear(struct follower *follower)
{
	TABLE_FOREACH(struct watched, watched, &follower->watches)
		free(watched);
	table_clear(&follower->watches);
	notices_clear(&follower->notices);
	closep(&follower->fd);
}

void follow_rescan(struct tree *tree, enum rescan rescan)
{
	if (tree->follower.active && rescan > tree->follower.rescan)
		tree->follower.rescan = rescan;
}

void follow_notify(struct tree *tree, const struct node *node, const struct node *directory,
		   const char *name)
{
	struct notices *notices = &tree->follower.notices;
	char *copy = strdup(name);

	if (copy && array_grow(&notices->items, notices->count, sizeof(*notices->items)) == 0) {
		notices->items[notices->count++] = (struct notice){ node, directory, copy };
	} else {
		free(copy);
		follow_rescan(tree, RESCAN_ALL);
	}
}

void follow_contents(struct tree *tree, struct node *node)
{
	const char *name;
	const struct node *parent = node_parent(node, &name);

	if (S_ISDIR(node->type))
		listings_drop(tree, node);
	else
		handles_drop(tree, node);
	follow_notify(tree, node, parent, name);
}

void follow_name(struct tree *tree, const struct node *directory, const char *name)
{
	follow_notify(tree, NULL, directory, name);
	follow_notify(tree, directory, NULL, "");
	listings_drop(tree, directory);
}

static struct watched *find_watched(const struct follower *follower, int watch)
{
	return table_find(&follower->watches, hash_number((uint64_t)watch), NULL);
}

static void drop_watched(struct follower *follower, struct watched *watched)
{
	watched->node->watch = 0;
	table_remove(&follower->watches, &watched->link);
	free(watched);
}

void follow_forget(struct tree *tree, struct node *node)
{
	struct follower *follower = &tree->follower;

	if (node->flags & NODE_UNWATCHED)
		follower->unwatched_count--;
	node->flags &= (uint16_t)~NODE_UNWATCHED;
	if (node->watch) {
		watch_remove(follower->fd, node->watch);
		drop_watched(follower, find_watched(follower, node->watch));
	}
}

void follow_poll(struct tree *tree, struct node *node)
{
	node->flags |= NODE_POLLED;
	tree->follower.has_polled = true;
}

static void leave_unwatched(struct tree *tree, struct node *node)
{
	/* A notice, if an idle one, so that whoever waits for news learns to poll. */
	if (tree->follower.unwatched_count++ == 0)
		follow_notify(tree, tree->root, NULL, "");
	node->flags |= NODE_UNWATCHED;
	follow_poll(tree, node);
}

static int add_watch(struct tree *tree, struct node *node, const char *source)
{
	struct follower *follower = &tree->follower;

	if (follower->fd < 0 || follower->watches.count >= WATCH_COUNT_MAX)
		return -ENOSPC;

	_cleanup_close_ int dir_fd = tree->base->ops->open_directory(tree->base, source);
	int watch = dir_fd < 0 ? dir_fd : watch_add(follower->fd, dir_fd);
	if (watch < 0)
		return watch;

	/* The host has moved the directory, or shows it twice. Its reports can go to one node. */
	struct watched *watched = find_watched(follower, watch);
	if (watched) {
		leave_unwatched(tree, watched->node);
		drop_watched(follower, watched);
	}

	watched = malloc(sizeof(*watched));
	if (!watched ||
	    table_add(&follower->watches, &watched->link, hash_number((uint64_t)watch)) < 0) {
		free(watched);
		return -ENOMEM;
	}
	watched->node = node;
	node->watch = watch;
	return 0;
}

bool follow_directory(struct tree *tree, struct node *node, const struct place *place)
{
	if (!S_ISDIR(node->type) || !place->in_base)
		return false;
	if (add_watch(tree, node, place_source(place)) == 0)
		return true;
	leave_unwatched(tree, node);
	return false;
}

bool follow_node(struct tree *tree, struct node *node, const struct node *directory,
		 const struct place *place)
{
	if (!tree->follower.active)
		return false;

	bool moved = inode_has(place->inode, INODE_BORROWED) && place_is_displaced(place);
	if (place_is_linked(place) || moved || (directory && (directory->flags & NODE_UNWATCHED)))
		follow_poll(tree, node);
	return follow_directory(tree, node, place);
}

/* Of a new hard link only the new name is reported, and not which file has got it. */
static void look_for_link(struct tree *tree, const struct node *directory, const char *name)
{
	_cleanup_place_ struct place parent = { 0 }, place = { 0 };

	if (tree->follower.saw_link || (directory->flags & NODE_GIT) ||
	    place_of_node(tree, directory, &parent) < 0 ||
	    place_of_child(tree, &parent, name, &place) < 0)
		return;
	place.in_base = place.has_below && source_stat(tree, place.below.data, &place.base) == 0;
	tree->follower.saw_link = place_is_linked(&place);
}

static void handle_event(void *data, const struct watch_event *event)
{
	struct tree *tree = data;
	struct watched *watched = find_watched(&tree->follower, event->watch);

	if (event->kind == WATCH_OVERFLOW)
		follow_rescan(tree, RESCAN_CHANGED);
	if (!watched)
		return;

	struct node *directory = watched->node;
	if (event->kind == WATCH_ENDED)
		drop_watched(&tree->follower, watched);

	tree_rest_base(tree);
	struct node *node = event->name ? node_find(tree, directory, event->name) : directory;
	if (node)
		node_recheck(tree, node, SUSPECT_ITSELF);
	if (event->kind != WATCH_RENAMED || !event->name)
		return;

	look_for_link(tree, directory, event->name);
	if (node)
		follow_contents(tree, directory);
	else
		follow_name(tree, directory, event->name);
}

static bool is_polled(const struct node *node)
{
	const char *name;
	const struct node *parent = node_parent(node, &name);

	return (node->flags & NODE_POLLED) || (parent && (parent->flags & NODE_UNWATCHED));
}

static void poll_nodes(struct tree *tree)
{
	struct follower *follower = &tree->follower;
	bool glance = follower->saw_link || tree->nodes.count <= GLANCE_COUNT_MAX;

	follower->saw_link = false;
	if (!glance && !follower->has_polled)
		return;

	TABLE_FOREACH(struct node, node, &tree->nodes) {
		if (is_polled(node))
			node_recheck(tree, node, SUSPECT_ANYTHING);
		else if (glance && S_ISREG(node->type) && !(node->flags & NODE_GIT))
			node_recheck(tree, node, SUSPECT_NOTHING);
	}
}

bool tree_follow(struct tree *tree, int *ret_fd)
{
	_cleanup_place_ struct place place = { 0 };
	struct follower *follower = &tree->follower;

	if (!base_is_live(tree->base))
		return false;

	int fd = watch_open();
	follower->fd = fd < 0 ? -1 : fd;
	follower->active = true;
	if (place_look_at_node(tree, tree->root, &place) == 0) {
		follow_node(tree, tree->root, NULL, &place);
		node_stamp(tree->root, &place);
	} else {
		leave_unwatched(tree, tree->root);
	}
	*ret_fd = follower->fd;
	return true;
}

bool tree_has_notices(const struct tree *tree)
{
	return tree->follower.notices.count > 0 || tree->follower.rescan == RESCAN_CHANGED;
}

bool tree_is_partly_unwatched(const struct tree *tree)
{
	return tree->follower.unwatched_count > 0;
}

int tree_take_notices(struct tree *tree, bool poll, struct notices *ret)
{
	struct follower *follower = &tree->follower;

	if (follower->fd >= 0 && watch_drain(follower->fd, handle_event, tree) < 0)
		follow_rescan(tree, RESCAN_CHANGED);

	tree_rest_base(tree);
	if (poll && follower->active && !follower->rescan)
		poll_nodes(tree);

	enum rescan rescan = follower->rescan;
	if (rescan) {
		follower->rescan = RESCAN_NONE;
		TABLE_FOREACH(struct node, node, &tree->nodes)
			node_recheck(tree, node,
				     rescan == RESCAN_ALL ? SUSPECT_ALL : SUSPECT_ANYTHING);
		if (follower->rescan == RESCAN_CHANGED)
			follower->rescan = RESCAN_NONE;
	}

	*ret = follower->notices;
	follower->notices = (struct notices){ 0 };
	return follower->rescan ? -ENOMEM : 0;
}
