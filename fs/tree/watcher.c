/*
 * Noticing host edits to a live base, and queueing what the client must forget.
 *
 * Each base directory is watched from when it gets a node. Where a watch cannot see an edit (there
 * are no watches left, the file system is remote, a file has another name elsewhere) the node is
 * polled: its size and times are compared on request. If reports are lost, every node is compared.
 */
#include "fs/layer/watch.h"
#include "fs/tree/internal.h"

enum {
	/* Watches are shared with the user's editors, which need some too. */
	WATCH_COUNT_MAX = 1 << 16,
	/* Up to this many nodes, a poll also checks watched files, for edits with no report. */
	CHECK_ALL_MAX = 512,
};

struct watched {
	struct table_link link;
	struct node *node;
};

void invalidations_clear(struct invalidations *invalidations)
{
	for (size_t i = 0; i < invalidations->count; i++)
		free(invalidations->items[i].name);
	free(invalidations->items);
	*invalidations = (struct invalidations){ 0 };
}

void watcher_clear(struct watcher *watcher)
{
	TABLE_FOREACH(struct watched, watched, &watcher->watches)
		free(watched);
	table_clear(&watcher->watches);
	invalidations_clear(&watcher->invalidations);
	closep(&watcher->fd);
}

void watcher_rescan(struct tree *tree, enum rescan rescan)
{
	if (tree->watcher.active && rescan > tree->watcher.rescan)
		tree->watcher.rescan = rescan;
}

void invalidate(struct tree *tree, const struct node *node, const struct node *directory,
		const char *name)
{
	struct invalidations *invalidations = &tree->watcher.invalidations;
	char *copy = strdup(name);

	if (copy && array_grow(&invalidations->items, invalidations->count,
			       sizeof(*invalidations->items)) == 0) {
		invalidations->items[invalidations->count++] =
			(struct invalidation){ node, directory, copy };
	} else {
		free(copy);
		watcher_rescan(tree, RESCAN_ALL);
	}
}

void invalidate_contents(struct tree *tree, struct node *node)
{
	const char *name;
	const struct node *parent = node_parent(node, &name);

	tree_drop_caches(tree, node);
	invalidate(tree, node, parent, name);
}

void invalidate_name(struct tree *tree, const struct node *directory, const char *name)
{
	invalidate(tree, NULL, directory, name);
	invalidate(tree, directory, NULL, "");
	listings_drop(tree, directory);
}

static struct watched *find_watched(const struct watcher *watcher, int watch)
{
	return table_find(&watcher->watches, hash_number((uint64_t)watch), NULL);
}

static void drop_watched(struct watcher *watcher, struct watched *watched)
{
	watched->node->watch = 0;
	table_remove(&watcher->watches, &watched->link);
	free(watched);
}

void watcher_remove_node(struct tree *tree, struct node *node)
{
	struct watcher *watcher = &tree->watcher;

	if (watcher->recent_reads[node->recent_slot] == node)
		watcher->recent_reads[node->recent_slot] = NULL;
	if (node->flags & NODE_UNWATCHED)
		watcher->unwatched_count--;
	node->flags &= (uint16_t)~NODE_UNWATCHED;
	if (node->watch) {
		watch_remove(watcher->fd, node->watch);
		drop_watched(watcher, find_watched(watcher, node->watch));
	}
}

void watcher_poll_node(struct tree *tree, struct node *node)
{
	node->flags |= NODE_POLLED;
	tree->watcher.has_polled = true;
}

void watcher_note_read(struct tree *tree, struct node *node)
{
	struct watcher *watcher = &tree->watcher;

	if (watcher->recent_reads[node->recent_slot] == node || (node->flags & NODE_GIT))
		return;
	node->recent_slot = (uint16_t)(watcher->read_count++ % RECENT_READ_COUNT);
	watcher->recent_reads[node->recent_slot] = node;
}

static void leave_unwatched(struct tree *tree, struct node *node)
{
	/* Queue a harmless invalidation, which wakes the server so that it starts to poll. */
	if (tree->watcher.unwatched_count++ == 0)
		invalidate(tree, tree->root, NULL, "");
	node->flags |= NODE_UNWATCHED;
	watcher_poll_node(tree, node);
}

static int add_watch(struct tree *tree, struct node *node, int fd)
{
	struct watcher *watcher = &tree->watcher;

	if (watcher->fd < 0 || watcher->watches.count >= WATCH_COUNT_MAX)
		return -ENOSPC;

	int watch = watch_add(watcher->fd, fd);
	if (watch < 0)
		return watch;

	/* The directory has a watch under another name. Reports go to one node: poll the old. */
	struct watched *watched = find_watched(watcher, watch);
	if (watched) {
		leave_unwatched(tree, watched->node);
		drop_watched(watcher, watched);
	}

	watched = malloc(sizeof(*watched));
	if (!watched ||
	    table_add(&watcher->watches, &watched->link, hash_number((uint64_t)watch)) < 0) {
		free(watched);
		return -ENOMEM;
	}
	watched->node = node;
	node->watch = watch;
	return 0;
}

bool watcher_add_directory(struct tree *tree, struct node *node, const struct path_info *info)
{
	if (!S_ISDIR(node->type) || !info->in_base)
		return false;

	_cleanup_close_ int fd = tree->base->ops->open_directory(tree->base, info_base_path(info));
	int r = fd < 0 ? fd : add_watch(tree, node, fd);
	if (r == -EOPNOTSUPP)
		node->flags |= NODE_REMOTE;
	if (r < 0)
		leave_unwatched(tree, node);
	return r == 0;
}

void watcher_add_held(struct tree *tree, struct node *node)
{
	if (node->hold && add_watch(tree, node, hold_fd(node)) < 0)
		watcher_poll_node(tree, node);
}

bool watcher_add_node(struct tree *tree, struct node *node, const struct node *directory,
		      const struct path_info *info)
{
	if (!tree->watcher.active)
		return false;

	if (directory && S_ISREG(node->type))
		node->flags |= directory->flags & NODE_REMOTE;

	bool moved = inode_has(info->inode, INODE_BORROWED) && info_is_moved(info);
	if (info_is_hard_linked(info) || moved ||
	    (directory && (directory->flags & NODE_UNWATCHED)))
		watcher_poll_node(tree, node);
	return watcher_add_directory(tree, node, info);
}

/* A new hard link is reported only under its new name, so have the next poll check all files. */
static void look_for_link(struct tree *tree, const struct node *directory, const char *name)
{
	_cleanup_info_ struct path_info parent = { 0 }, info = { 0 };

	if (tree->watcher.saw_link || (directory->flags & NODE_GIT) ||
	    info_of_node(tree, directory, &parent) < 0 ||
	    info_of_child(tree, &parent, name, &info) < 0)
		return;
	info.in_base = info.has_implied && tree_base_stat(tree, info.implied.data, &info.base) == 0;
	tree->watcher.saw_link = info_is_hard_linked(&info);
}

/* @node had the name before the report was handled, or is NULL. */
static void pass_on(struct tree *tree, struct node *directory, const struct watch_event *event,
		    struct node *node)
{
	static const unsigned events[] = {
		[WATCH_ACT_REMOVE] = NOTICE_REMOVED, [WATCH_ACT_CREATE] = NOTICE_CREATED,
		[WATCH_ACT_WRITE] = NOTICE_MODIFIED, [WATCH_ACT_SET_ATTRIBUTES] = NOTICE_ATTRIBUTES,
		[WATCH_ACT_CLOSE] = NOTICE_CLOSED,
	};

	/* A lookup or an earlier report may have found out first. */
	if (!node || !node_has_lost_name(node))
		node = node_find_former(tree, directory, event->name);
	notice_add(tree,
		   &(struct noticed_change){ directory, event->name, events[event->act],
					     event->cookie, event->is_directory, true, node });
}

/* Rechecks the node that a report names, and its directory if a name came or went. */
static void handle_event(void *data, const struct watch_event *event)
{
	struct tree *tree = data;
	struct watched *watched = find_watched(&tree->watcher, event->watch);

	if (event->kind == WATCH_OVERFLOW)
		watcher_rescan(tree, RESCAN_CHANGED);
	if (!watched)
		return;

	struct node *directory = watched->node;
	if (event->kind == WATCH_ENDED)
		drop_watched(&tree->watcher, watched);

	tree_refresh_base(tree);
	struct node *node = event->name ? node_find(tree, directory, event->name) : directory;
	if (node)
		node_recheck(tree, node, RECHECK_REPORTED);
	if (event->name)
		pass_on(tree, directory, event, node);
	if (event->kind != WATCH_RENAMED || !event->name)
		return;

	look_for_link(tree, directory, event->name);
	if (node)
		invalidate_contents(tree, directory);
	else
		invalidate_name(tree, directory, event->name);
}

static bool is_polled(const struct node *node)
{
	const char *name;
	const struct node *parent = node_parent(node, &name);

	return (node->flags & NODE_POLLED) || (parent && (parent->flags & NODE_UNWATCHED));
}

/* A write through a shared mapping, or through a new link outside the base, has no report. */
static void poll_recent_reads(struct tree *tree)
{
	for (size_t i = 0; i < RECENT_READ_COUNT && i < tree->watcher.read_count; i++) {
		struct node *node = tree->watcher.recent_reads[i];

		if (node && ((node->flags & NODE_UNREPORTED) || node_held_has_changed(node)))
			node_recheck(tree, node, RECHECK_WATCHED);
	}
}

static void poll_nodes(struct tree *tree)
{
	struct watcher *watcher = &tree->watcher;
	bool check_all = watcher->saw_link || tree->nodes.count <= CHECK_ALL_MAX;

	watcher->saw_link = false;
	if (!check_all)
		poll_recent_reads(tree);
	if (!check_all && !watcher->has_polled)
		return;

	TABLE_FOREACH(struct node, node, &tree->nodes) {
		if (is_polled(node))
			node_recheck(tree, node, RECHECK_POLLED);
		else if (check_all && S_ISREG(node->type) && !(node->flags & NODE_GIT))
			node_recheck(tree, node, RECHECK_WATCHED);
	}
}

bool tree_watch_base(struct tree *tree, int *ret_fd)
{
	_cleanup_info_ struct path_info info = { 0 };
	struct watcher *watcher = &tree->watcher;

	if (!base_is_live(tree->base))
		return false;

	int fd = watch_open();
	watcher->fd = fd < 0 ? -1 : fd;
	watcher->active = true;
	if (info_stat_node(tree, tree->root, &info) == 0) {
		watcher_add_node(tree, tree->root, NULL, &info);
		node_stamp(tree->root, &info);
	} else {
		leave_unwatched(tree, tree->root);
	}
	*ret_fd = watcher->fd;
	return true;
}

bool tree_has_invalidations(const struct tree *tree)
{
	return tree->watcher.invalidations.count > 0 || tree->watcher.rescan == RESCAN_CHANGED;
}

bool tree_is_partly_unwatched(const struct tree *tree)
{
	return tree->watcher.unwatched_count > 0;
}

int tree_take_invalidations(struct tree *tree, bool poll, struct invalidations *ret)
{
	struct watcher *watcher = &tree->watcher;

	if (watcher->fd >= 0 && watch_drain(watcher->fd, handle_event, tree) < 0)
		watcher_rescan(tree, RESCAN_CHANGED);

	tree_refresh_base(tree);
	if (poll && watcher->active && !watcher->rescan)
		poll_nodes(tree);

	enum rescan rescan = watcher->rescan;
	if (rescan) {
		watcher->rescan = RESCAN_NONE;
		TABLE_FOREACH(struct node, node, &tree->nodes)
			node_recheck(tree, node,
				     rescan == RESCAN_ALL ? RECHECK_ALL : RECHECK_POLLED);
		if (watcher->rescan == RESCAN_CHANGED)
			watcher->rescan = RESCAN_NONE;
	}

	*ret = watcher->invalidations;
	watcher->invalidations = (struct invalidations){ 0 };
	return watcher->rescan ? -ENOMEM : 0;
}
