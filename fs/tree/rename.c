/*
 * Renaming. A directory moves as one name and keeps its base path, whatever it holds. It is walked
 * only if a rule could match something below it, or if it replaces a base directory. Afterwards a
 * small one is copied, as a small file is. The others are left to catch_up.c.
 */
#include "common/path.h"
#include "common/text.h"
#include "fs/tree/catch_up.h"

/* One file going from one slot to the other. A swap is two of these. */
struct move {
	struct slot *from;
	struct slot *to;
};

static bool moves_directory(const struct move *move)
{
	return S_ISDIR(move->from->info.status.st_mode);
}

static char *path_after(const struct move *move, const struct path_info *info)
{
	return path_join(move->to->info.path.data,
			 path_below(info->path.data, move->from->info.path.data));
}

static int permit_descendant(struct tree *tree, const struct path_info *info, void *data)
{
	if (info->verdict.traits & PATH_PROTECTED)
		return tree_permit(tree, info->verdict, "rename", info->path.data);
	if (info->verdict.traits & PATH_GIT)
		return 0;

	_cleanup_free_ char *path = path_after(data, info);
	if (!path)
		return -ENOMEM;

	int r = tree_permit(tree, rules_check(tree->rules, path, S_ISDIR(info->status.st_mode)),
			    "rename", path);
	if (r == 0)
		r = tree_permit_symlink(tree, info->status.st_mode, "rename", path);
	return r < 0 ? r : 1;
}

static int permit_move(struct tree *tree, struct move *move)
{
	const char *from = move->from->info.path.data, *to = move->to->info.path.data;
	bool is_directory = moves_directory(move);

	int r = slot_permit(tree, move->from, is_directory, "rename");
	if (r == 0)
		r = slot_permit(tree, move->to, is_directory, "rename");
	if (r == 0)
		r = tree_permit_symlink(tree, move->from->info.status.st_mode, "rename", to);
	if (r < 0 || !is_directory)
		return r;

	if (path_below(to, from))
		return -EINVAL;
	if (rules_reach_below(tree->rules, from) || rules_reach_below(tree->rules, to))
		return tree_walk(tree, from, permit_descendant, move);
	return 0;
}

/* A fork may hide a file that its origin made. Record its path, so that it stays hidden. */
static int keep_hidden(struct tree *tree, const struct entry *entry, const struct path_info *info)
{
	struct inode_record record = entry->inode->record;

	if ((record.flags & INODE_BORROWED) ||
	    !(info_path_verdict(tree, info, false).traits & PATH_HIDDEN))
		return 0;

	record.base_path = info->path.data;
	upper_put_inode(tree->upper, &record);
	return upper_commit(tree->upper);
}

/* For each file with an inode below @top: keeps it hidden, and saves what it will replace. */
static int prepare_descendants(struct tree *tree, const struct move *move, const struct inode *top)
{
	struct stat status;

	bool replaces = tree_base_stat(tree, move->to->info.path.data, &status) == 0 &&
			S_ISDIR(status.st_mode);
	if (!replaces && !rules_reach_below(tree->rules, move->from->info.path.data))
		return 0;

	int r = 0;
	for (const struct entry *entry = NULL; r == 0 && (entry = index_walk(top, entry));) {
		_cleanup_info_ struct path_info info = { 0 };
		_cleanup_free_ char *path = NULL;

		if (S_ISDIR(entry->inode->record.mode))
			continue;
		r = info_of_entry(tree, entry, &info);
		if (r == 0)
			r = keep_hidden(tree, entry, &info);
		if (r == 0 && replaces)
			r = (path = path_after(move, &info)) ? original_save_if_removed(tree, path)
							     : -ENOMEM;
	}
	return r;
}

static int save_replaced(struct tree *tree, const struct slot *slot)
{
	const struct path_info *info = &slot->info;

	if (slot->taken && info->in_base && !info_is_moved(info))
		return original_save(tree, info->path.data);
	return original_save_if_removed(tree, info->path.data);
}

static int prepare_move(struct tree *tree, const struct move *move)
{
	struct slot *from = move->from;
	struct found found;

	int r = node_ensure_inode(tree, move->to->directory);
	if (r == 0)
		r = node_get(tree, from->directory, from->name, &from->info, &found);
	if (r != 0)
		return r;

	r = node_prepare_move(tree, found.node);
	if (r == 0)
		r = moves_directory(move) ? prepare_descendants(tree, move, found.node->inode)
					  : save_replaced(tree, move->to);
	node_put(tree, found.node, 1);
	return r;
}

/* Looks the slot up again, since prepare_move() may have given it an inode. */
static int slot_reopen(struct tree *tree, struct slot *slot)
{
	struct slot old = *slot;

	slot_clear(slot);
	*slot = (struct slot){ 0 };
	return slot_open(tree, old.directory, old.name, slot);
}

/* Adds to the frame what makes a renamed directory go on showing the same base directory. */
static void keep_base_path(struct tree *tree, const struct move *move)
{
	const struct path_info *from = &move->from->info, *to = &move->to->info;
	struct inode_record record = inode_record_of(tree, from);
	const char *base_path = info_base_path(from);
	struct stat status;

	if (!from->in_base && from->kind != BASE_PATH_RECORDED) {
		record.flags = INODE_OWN_MODE;
		/* It will show the base directory at its new name, which has no watch yet. */
		if (to->has_implied && tree_base_stat(tree, to->implied.data, &status) == 0)
			watcher_rescan(tree, RESCAN_CHANGED);
	} else if (base_path && to->has_implied && streq(base_path, to->implied.data)) {
		/* Back at its implied path: clear the base path, to move with its parent again. */
		record.base_path = "";
		upper_drop_original(tree->upper, base_path);
	} else {
		record.base_path = base_path;
		original_cover_directory(tree, base_path, record.mode, true);
	}
	upper_put_inode(tree->upper, &record);
}

void keep_replaced_path(struct tree *tree, const struct path_info *info, bool leaves)
{
	if (!info->inode || !info->has_implied || S_ISDIR(info->status.st_mode) ||
	    info_base_path(info) || (!leaves && streq(info->implied.data, info->path.data)))
		return;

	const struct original_record *replaced = original_at(tree, info->implied.data);
	struct inode_record record = info->inode->record;

	record.base_path = info->implied.data;
	if (replaced && replaced->mode && !S_ISDIR(replaced->mode))
		upper_put_inode(tree->upper, &record);
}

static int commit_moves(struct tree *tree, const struct move *moves, size_t count)
{
	struct slot *from = moves[0].from, *to = moves[0].to;
	struct timespec now = time_now();

	int r = slot_reopen(tree, from);
	if (r == 0)
		r = slot_reopen(tree, to);
	for (size_t i = 0; i < count && r == 0; i++)
		if (!moves[i].from->taken || !moves[i].from->info.inode)
			r = -ESTALE;
	if (r < 0)
		return r;

	if (to->taken)
		slot_vacate(tree, to, count == 1, now);
	slot_vacate(tree, from, false, now);
	for (size_t i = 0; i < count; i++) {
		if (moves_directory(&moves[i]))
			keep_base_path(tree, &moves[i]);
		else
			keep_replaced_path(tree, &moves[i].from->info, true);
		slot_fill(tree, moves[i].to, moves[i].from->info.inode->record.id, now);
	}

	r = upper_commit(tree->upper);
	if (r == 0) {
		slot_update_nodes(tree, to);
		slot_update_nodes(tree, from);
	}
	return r;
}

static int try_rename(struct tree *tree, struct node *directory, const char *name,
		      struct node *to_directory, const char *to_name, enum rename_mode mode)
{
	_cleanup_(slot_clear) struct slot from = { 0 }, to = { 0 };
	struct move moves[] = { { &from, &to }, { &to, &from } };
	size_t count = mode == RENAME_MODE_SWAP ? 2 : 1;

	int r = slot_open(tree, directory, name, &from);
	if (r == 0)
		r = slot_open(tree, to_directory, to_name, &to);
	if (r != 0)
		return r;
	if (!from.taken || (mode == RENAME_MODE_SWAP && !to.taken))
		return -ENOENT;
	if (mode == RENAME_MODE_KEEP && to.taken)
		return -EEXIST;
	if (streq(from.info.path.data, to.info.path.data) ||
	    (to.taken && to.info.inode && to.info.inode == from.info.inode))
		return 0;

	for (size_t i = 0; i < count && r == 0; i++)
		r = permit_move(tree, &moves[i]);
	if (r == 0 && count == 1 && to.taken)
		r = slot_check_removable(tree, &to, moves_directory(&moves[0]));
	for (size_t i = 0; i < count && r == 0; i++) {
		if (i > 0)
			r = slot_reopen(tree, &to);
		if (r == 0)
			r = moves[i].from->taken ? prepare_move(tree, &moves[i]) : -ESTALE;
	}
	if (r >= 0)
		r = commit_moves(tree, moves, count);

	/* The rename has happened, so a failure to copy is not reported. */
	for (size_t i = 0; i < count && r == 0; i++)
		if (moves_directory(&moves[i]) && base_is_live(tree->base) &&
		    tree_copy_moved_directory(tree, moves[i].to->info.path.data) < 0)
			backlog_add(tree);
	return r;
}

int node_rename(struct tree *tree, struct node *directory, const char *name,
		struct node *to_directory, const char *to_name, enum rename_mode mode)
{
	return UNTIL_DONE(try_rename(tree, directory, name, to_directory, to_name, mode));
}
