/*
 * Comparing one node with the base after a report, a poll or a rescan, and queueing what the client
 * must forget. A name is invalidated only if it now leads to another file, because that also
 * unmounts whatever is mounted on it.
 */
#include "common/path.h"
#include "fs/tree/internal.h"

enum {
	/* A file that changed this recently can change again and keep its times. */
	RACY_SECONDS = 2,
	/* The low bits of a stamp. */
	STAMP_CERTAIN = 1 << 0,
	STAMP_PRESENT = 1 << 1,
	STAMP_UNKNOWN = 0,
};

static uint32_t stamp_of(const struct path_info *info)
{
	const struct stat *base = &info->base;

	if (!info->in_base)
		return STAMP_CERTAIN;

	const int64_t facts[] = { base->st_size, base->st_mtim.tv_sec, base->st_mtim.tv_nsec,
				  base->st_ctim.tv_sec, base->st_ctim.tv_nsec };
	bool is_racy = base->st_ctim.tv_sec >= time_now().tv_sec - RACY_SECONDS;
	return (uint32_t)hash_seeded(base->st_ino, facts, sizeof(facts)) << 2 | STAMP_PRESENT |
	       (is_racy ? 0 : STAMP_CERTAIN);
}

void node_stamp(struct node *node, const struct path_info *info)
{
	node->base_ino = info->in_base ? info->base.st_ino : 0;
	node->stamp = stamp_of(info);
}

static void invalidate_names_of(struct tree *tree, const struct inode *inode)
{
	for (const struct entry *entry = inode->names; entry; entry = entry->next_name)
		if (entry->directory->node)
			invalidate_name(tree, entry->directory->node, entry->name);
}

bool node_is_replaced(const struct tree *tree, const struct node *node,
		      const struct path_info *info)
{
	return tree->watcher.active && S_ISREG(node->type) && info->in_base && node->base_ino &&
	       node->base_ino != info->base.st_ino;
}

void node_retire(struct tree *tree, struct node *node)
{
	if (node->inode)
		invalidate_names_of(tree, node->inode);
	else
		invalidate_name(tree, node->parent, node->name);

	if (node->inode && S_ISDIR(node->type)) {
		watcher_remove_node(tree, node);
		node->base_ino = 0;
		node->stamp = STAMP_UNKNOWN;
		node->flags |= NODE_BASE_GONE;
		return;
	}

	/* The inode borrows from a path, so it goes on with the new file, under a new node. */
	if (node->inode) {
		index_clear_node(&tree->upper->index, TAKE_PTR(node->inode));
		node->parent = tree->root;
	}
	node_make_stale(tree, node);
	watcher_add_held(tree, node);
}

/* For a file that the sandbox no longer has by name, and that the host may still write. */
static void recheck_held(struct tree *tree, struct node *node, enum recheck_reason reason)
{
	struct path_info info = { .in_base = true };

	if (hold_stat(tree, node, &info.base) < 0)
		return;

	uint32_t stamp = stamp_of(&info);
	if (reason == RECHECK_REPORTED || stamp != node->stamp) {
		node->stamp = stamp;
		tree_drop_caches(tree, node);
		invalidate(tree, node, NULL, "");
	}
}

/* The client may have cached any name as missing, so invalidate each that has no node. */
static void invalidate_missing_names(struct tree *tree, const struct node *node,
				     const char *base_path)
{
	_cleanup_strv_ struct strv names = { 0 };

	if (tree_base_list(tree, base_path, &names) == -ENOMEM)
		watcher_rescan(tree, RESCAN_ALL);
	STRV_FOREACH(name, &names)
		if (!node_find(tree, node, name))
			invalidate(tree, NULL, node, name);
}

static void drop_unchanged_copy(struct tree *tree, const struct node *node)
{
	_cleanup_info_ struct path_info info = { 0 };
	const char *name;
	const struct node *parent = node_parent(node, &name);

	if (parent && info_of_node(tree, node, &info) == 0 &&
	    original_drop_unchanged_copy(tree, &info))
		invalidate_name(tree, parent, path_basename(info.path.data));
}

static bool has_stamp_of(const struct node *node, const struct path_info *info)
{
	return (node->stamp | STAMP_CERTAIN) == (stamp_of(info) | STAMP_CERTAIN);
}

bool node_held_has_changed(const struct node *node)
{
	struct path_info info = { .in_base = true };

	if (!node->hold || fstat(hold_fd(node), &info.base) < 0)
		return false;
	info.base.st_ino = node->base_ino;
	return !has_stamp_of(node, &info);
}

/* For a file that was copied up. The copy may have an edit that the client's pages lack. */
static void let_go_of_base(struct tree *tree, struct node *node)
{
	if (node->base_ino && (!node->hold || node_held_has_changed(node)))
		invalidate_contents(tree, node);
	node->base_ino = 0;
	hold_release(tree, node);
}

static bool is_unchanged(const struct node *node, const struct path_info *info,
			 enum recheck_reason reason)
{
	/* Only the first write to a page of a shared mapping changes the times. */
	if (reason == RECHECK_WATCHED)
		return !(node->flags & NODE_UNREPORTED) && has_stamp_of(node, info);
	return reason == RECHECK_POLLED && (node->stamp & STAMP_CERTAIN) &&
	       node->stamp == stamp_of(info);
}

void node_recheck(struct tree *tree, struct node *node, enum recheck_reason reason)
{
	_cleanup_info_ struct path_info info = { 0 };

	bool is_removed = node->inode && !node->inode->names && node != tree->root;
	if (node->flags & NODE_STALE) {
		recheck_held(tree, node, reason);
		return;
	}
	if (S_ISDIR(node->type) && is_removed)
		return;
	if (node_is_self_contained(node)) {
		let_go_of_base(tree, node);
		drop_unchanged_copy(tree, node);
		return;
	}

	int r = info_stat_node(tree, node, &info);
	if (r == -ENOMEM) {
		watcher_rescan(tree, RESCAN_ALL);
		return;
	}

	/* A directory that lost its watch was replaced, even if the inode number is reused. */
	bool replaced = node->base_ino != (info.in_base ? info.base.st_ino : 0) ||
			(S_ISDIR(node->type) && info.in_base && !node->watch &&
			 !(node->flags & NODE_UNWATCHED));
	bool pinned = info.verdict.traits & PATH_PINNED;
	if (!pinned && (r < 0 || (replaced && !node->inode))) {
		node_retire(tree, node);
		return;
	}

	/* The host has put its base file back. The client has its names cached as missing. */
	if (node->inode && (node->flags & NODE_BASE_GONE))
		invalidate_names_of(tree, node->inode);
	node->flags &= (uint16_t)~NODE_BASE_GONE;

	if (replaced && S_ISDIR(node->type)) {
		watcher_remove_node(tree, node);
		watcher_add_directory(tree, node, &info);
		watcher_rescan(tree, RESCAN_CHANGED);
		reason = RECHECK_ALL;
	}
	if (info_is_hard_linked(&info))
		watcher_poll_node(tree, node);
	if (is_unchanged(node, &info, reason))
		return;
	if (reason != RECHECK_REPORTED && !has_stamp_of(node, &info))
		notice_node_changed(tree, node);
	if (reason == RECHECK_WATCHED)
		node->flags |= NODE_UNREPORTED;
	else if (reason == RECHECK_REPORTED)
		node->flags &= (uint16_t)~NODE_UNREPORTED;

	/* A directory's stamp covers its entries, so renew it only along with a listing. */
	bool lists = S_ISDIR(node->type) && info.in_base;
	if (!lists || reason != RECHECK_REPORTED)
		node_stamp(node, &info);
	if (lists && reason != RECHECK_REPORTED)
		invalidate_missing_names(tree, node, info_base_path(&info));
	invalidate_contents(tree, node);
}

static bool is_withheld(struct tree *tree, const struct node *node)
{
	_cleanup_info_ struct path_info info = { 0 };

	if (S_ISDIR(node->type) || (node->flags & NODE_STALE) ||
	    (node->inode && !node->inode->names))
		return false;
	if (info_of_node(tree, node, &info) < 0)
		return true;

	struct verdict verdict = info_verdict(tree, &info, false);
	return verdict_withholds(verdict) ||
	       ((verdict.traits & PATH_STRIPPED) && !node_is_self_contained(node));
}

void tree_set_check(struct tree *tree, struct path_check check)
{
	rules_set_check(tree->rules, check);
	tree_drop_caches(tree, NULL);

	TABLE_FOREACH(struct node, node, &tree->nodes) {
		/* The client may have listed a name that it has no node for. */
		if (S_ISDIR(node->type))
			invalidate(tree, node, NULL, "");
		if (!is_withheld(tree, node))
			continue;
		hold_release(tree, node);
		invalidate(tree, node, NULL, "");
		node_retire(tree, node);
	}
}
