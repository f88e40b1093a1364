/*
 * Every report, poll and rescan comes down to recheck(): compare one node with the base, and say
 * what its client must forget. A name is given up only if it has come to mean another file, so what
 * is mounted on the others stays mounted.
 */
#include "common/path.h"
#include "common/text.h"
#include "fs/layer/watch.h"
#include "fs/tree/internal.h"

enum {
	/* Watches are shared with the user's editors, which need some too. */
	WATCH_COUNT_MAX = 1 << 16,
	/* A file that changed this recently can change again and keep its times. */
	RACY_SECONDS = 2,
	/* With so few nodes it is cheap to look for the edits that nothing reports. */
	GLANCE_COUNT_MAX = 512,
	/* The low bits of a stamp. */
	STAMP_CERTAIN = 1 << 0,
	STAMP_PRESENT = 1 << 1,
	STAMP_UNKNOWN = 0,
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

static void notify(struct tree *tree, const struct node *node, const struct node *directory,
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

static void notify_contents(struct tree *tree, struct node *node)
{
	const char *name;
	const struct node *parent = node_parent(node, &name);

	if (S_ISDIR(node->type))
		listings_drop(tree, node);
	else
		handles_drop(tree, node);
	notify(tree, node, parent, name);
}

void follow_name(struct tree *tree, const struct node *directory, const char *name)
{
	notify(tree, NULL, directory, name);
	notify(tree, directory, NULL, "");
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
		notify(tree, tree->root, NULL, "");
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

static bool watch_directory(struct tree *tree, struct node *node, const struct place *place)
{
	if (!S_ISDIR(node->type) || !place->in_base)
		return false;
	if (add_watch(tree, node, place_source(place)) == 0)
		return true;
	leave_unwatched(tree, node);
	return false;
}

/* An edit through another name is not reported here. Git links its objects, but writes to none. */
static bool is_linked(const struct place *place)
{
	return place->in_base && !S_ISDIR(place->base.st_mode) && place->base.st_nlink > 1 &&
	       !(place->verdict.traits & PATH_GIT);
}

bool follow_node(struct tree *tree, struct node *node, const struct node *directory,
		 const struct place *place)
{
	if (!tree->follower.active)
		return false;

	bool moved = inode_has(place->inode, INODE_BORROWED) && place_is_displaced(place);
	if (is_linked(place) || moved || (directory && (directory->flags & NODE_UNWATCHED)))
		follow_poll(tree, node);
	return watch_directory(tree, node, place);
}

static uint32_t stamp_of(const struct place *place)
{
	const struct stat *base = &place->base;

	if (!place->in_base)
		return STAMP_CERTAIN;

	const int64_t facts[] = { base->st_size, base->st_mtim.tv_sec, base->st_mtim.tv_nsec,
				  base->st_ctim.tv_sec, base->st_ctim.tv_nsec };
	bool is_racy = base->st_ctim.tv_sec >= time_now().tv_sec - RACY_SECONDS;
	return (uint32_t)hash_seeded(base->st_ino, facts, sizeof(facts)) << 2 | STAMP_PRESENT |
	       (is_racy ? 0 : STAMP_CERTAIN);
}

void follow_stamp(struct node *node, const struct place *place)
{
	node->base_ino = place->in_base ? place->base.st_ino : 0;
	node->stamp = stamp_of(place);
}

static void follow_names_of(struct tree *tree, const struct inode *inode)
{
	for (const struct entry *entry = inode->names; entry; entry = entry->next_name)
		if (entry->directory->node)
			follow_name(tree, entry->directory->node, entry->name);
}

static void give_up_names(struct tree *tree, struct node *node)
{
	if (!node->inode) {
		follow_name(tree, node->parent, node->name);
		node_make_stale(tree, node);
		return;
	}

	follow_forget(tree, node);
	node->base_ino = 0;
	node->stamp = STAMP_UNKNOWN;
	node->flags |= NODE_WITHDRAWN;
	follow_names_of(tree, node->inode);
}

/* Which names the client holds to be missing is not known, so it is told of all that it may. */
static void give_up_missing_names(struct tree *tree, const struct node *node, const char *source)
{
	_cleanup_strv_ struct strv names = { 0 };

	if (source_list(tree, source, &names) == -ENOMEM)
		follow_rescan(tree, RESCAN_ALL);
	STRV_FOREACH(name, &names)
		if (!node_find(tree, node, name))
			notify(tree, NULL, node, name);
}

static void yield_to_host(struct tree *tree, const struct node *node)
{
	_cleanup_place_ struct place place = { 0 };
	const char *name;
	const struct node *parent = node_parent(node, &name);

	if (parent && place_of_node(tree, node, &place) == 0 && original_yield(tree, &place))
		follow_name(tree, parent, path_basename(place.path.data));
}

static bool is_removed(const struct tree *tree, const struct node *node)
{
	return node->inode && !node->inode->names && node != tree->root;
}

enum suspicion {
	SUSPECT_NOTHING,  /* it is watched, and nothing was reported */
	SUSPECT_ANYTHING, /* nothing was reported, or the reports were lost */
	SUSPECT_ITSELF,	  /* it has changed, and what happened to its entries is reported too */
	SUSPECT_ALL,	  /* it has changed, and so may its entries */
};

static bool is_vouched_for(const struct node *node, const struct place *place,
			   enum suspicion suspicion)
{
	if (suspicion == SUSPECT_NOTHING)
		return (node->stamp | STAMP_CERTAIN) == (stamp_of(place) | STAMP_CERTAIN);
	return suspicion == SUSPECT_ANYTHING && (node->stamp & STAMP_CERTAIN) &&
	       node->stamp == stamp_of(place);
}

static void recheck(struct tree *tree, struct node *node, enum suspicion suspicion)
{
	_cleanup_place_ struct place place = { 0 };

	if ((node->flags & NODE_STALE) || (S_ISDIR(node->type) && is_removed(tree, node)))
		return;
	if (node->inode && !S_ISDIR(node->type) && !inode_has(node->inode, INODE_BORROWED)) {
		yield_to_host(tree, node);
		return;
	}

	int r = place_look_at_node(tree, node, &place);
	if (r == -ENOMEM) {
		follow_rescan(tree, RESCAN_ALL);
		return;
	}

	/* A directory that has lost its watch is another one, even if the number came round. */
	bool replaced = node->base_ino != (place.in_base ? place.base.st_ino : 0) ||
			(S_ISDIR(node->type) && place.in_base && !node->watch &&
			 !(node->flags & NODE_UNWATCHED));
	bool pinned = place.verdict.traits & PATH_PINNED;
	if (!pinned && (r < 0 || (replaced && !node->inode))) {
		give_up_names(tree, node);
		return;
	}

	/* Someone has held it all along, while its names were known to be missing. */
	if (node->inode && (node->flags & NODE_WITHDRAWN))
		follow_names_of(tree, node->inode);
	node->flags &= (uint16_t)~NODE_WITHDRAWN;

	if (replaced && S_ISDIR(node->type)) {
		follow_forget(tree, node);
		watch_directory(tree, node, &place);
		follow_rescan(tree, RESCAN_CHANGED);
		suspicion = SUSPECT_ALL;
	}
	if (is_linked(&place))
		follow_poll(tree, node);
	if (is_vouched_for(node, &place, suspicion))
		return;

	/* A directory's stamp stands for its entries too, and only a listing vouches for them. */
	bool lists = S_ISDIR(node->type) && place.in_base;
	if (!lists || suspicion != SUSPECT_ITSELF)
		follow_stamp(node, &place);
	if (lists && suspicion != SUSPECT_ITSELF)
		give_up_missing_names(tree, node, place_source(&place));
	notify_contents(tree, node);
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
	tree->follower.saw_link = is_linked(&place);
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
		recheck(tree, node, SUSPECT_ITSELF);
	if (event->kind != WATCH_RENAMED || !event->name)
		return;

	look_for_link(tree, directory, event->name);
	if (node)
		notify_contents(tree, directory);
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
			recheck(tree, node, SUSPECT_ANYTHING);
		else if (glance && S_ISREG(node->type) && !(node->flags & NODE_GIT))
			recheck(tree, node, SUSPECT_NOTHING);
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
		follow_stamp(tree->root, &place);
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
			recheck(tree, node, rescan == RESCAN_ALL ? SUSPECT_ALL : SUSPECT_ANYTHING);
		if (follower->rescan == RESCAN_CHANGED)
			follower->rescan = RESCAN_NONE;
	}

	*ret = follower->notices;
	follower->notices = (struct notices){ 0 };
	return follower->rescan ? -ENOMEM : 0;
}
