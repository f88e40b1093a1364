/*
 * Renaming. A directory moves as one name and keeps its source, whatever it holds. It is walked
 * only where a rule could fit something below it, or where it takes the place of a base directory.
 * Afterwards a small one is copied, as a small file is.
 */
#include "common/path.h"
#include "common/text.h"
#include "fs/tree/internal.h"

/* One file going from one slot to the other. A swap is two of these. */
struct move {
	struct slot *from;
	struct slot *to;
};

static bool moves_directory(const struct move *move)
{
	return S_ISDIR(move->from->place.status.st_mode);
}

static char *path_after(const struct move *move, const struct place *place)
{
	return path_join(move->to->place.path.data,
			 path_below(place->path.data, move->from->place.path.data));
}

static int permit_passenger(struct tree *tree, const struct place *place, void *data)
{
	if (place->verdict.traits & PATH_PROTECTED)
		return tree_permit(tree, place->verdict, "rename", place->path.data);
	if (place->verdict.traits & PATH_GIT)
		return 0;

	_cleanup_free_ char *path = path_after(data, place);
	if (!path)
		return -ENOMEM;

	int r = tree_permit(tree, rules_check(tree->rules, path, S_ISDIR(place->status.st_mode)),
			    "rename", path);
	if (r == 0)
		r = tree_permit_symlink(tree, place->status.st_mode, "rename", path);
	return r < 0 ? r : 1;
}

static int permit_move(struct tree *tree, struct move *move)
{
	const char *from = move->from->place.path.data, *to = move->to->place.path.data;
	bool is_directory = moves_directory(move);

	int r = slot_permit(tree, move->from, is_directory, "rename");
	if (r == 0)
		r = slot_permit(tree, move->to, is_directory, "rename");
	if (r == 0)
		r = tree_permit_symlink(tree, move->from->place.status.st_mode, "rename", to);
	if (r < 0 || !is_directory)
		return r;

	if (path_below(to, from))
		return -EINVAL;
	if (rules_reach_below(tree->rules, from) || rules_reach_below(tree->rules, to))
		return place_walk(tree, from, permit_passenger, move);
	return 0;
}

/* A fork may hide a file of its origin's, which has no base path to be known by after a move. */
static int keep_hidden(struct tree *tree, const struct entry *entry, const struct place *place)
{
	struct inode_record record = entry->inode->is;

	if ((record.flags & INODE_BORROWED) ||
	    !(rules_check(tree->rules, place->path.data, false).traits & PATH_HIDDEN))
		return 0;

	record.source = place->path.data;
	upper_put_inode(tree->upper, &record);
	return upper_commit(tree->upper);
}

static int prepare_passengers(struct tree *tree, const struct move *move, const struct inode *top)
{
	struct stat status;

	bool replaces = source_stat(tree, move->to->place.path.data, &status) == 0 &&
			S_ISDIR(status.st_mode);
	if (!replaces && !rules_reach_below(tree->rules, move->from->place.path.data))
		return 0;

	int r = 0;
	for (const struct entry *entry = NULL; r == 0 && (entry = index_walk(top, entry));) {
		_cleanup_place_ struct place place = { 0 };
		_cleanup_free_ char *path = NULL;

		if (S_ISDIR(entry->inode->is.mode))
			continue;
		r = place_of_entry(tree, entry, &place);
		if (r == 0)
			r = keep_hidden(tree, entry, &place);
		if (r == 0 && replaces)
			r = (path = path_after(move, &place)) ? original_save_unshown(tree, path)
							      : -ENOMEM;
	}
	return r;
}

static int save_replaced(struct tree *tree, const struct slot *slot)
{
	const struct place *place = &slot->place;

	if (slot->taken && place->in_base && !place_is_displaced(place))
		return original_save(tree, place->path.data);
	return original_save_unshown(tree, place->path.data);
}

static int prepare_move(struct tree *tree, const struct move *move)
{
	struct slot *from = move->from;
	struct found found;

	int r = node_promote(tree, move->to->directory);
	if (r == 0)
		r = node_get(tree, from->directory, from->name, &from->place, &found);
	if (r != 0)
		return r;

	r = node_prepare_move(tree, found.node);
	if (r == 0)
		r = moves_directory(move) ? prepare_passengers(tree, move, found.node->inode)
					  : save_replaced(tree, move->to);
	node_put(tree, found.node, 1);
	return r;
}

/* Preparing has given inodes to what had none. */
static int slot_reopen(struct tree *tree, struct slot *slot)
{
	struct slot old = *slot;

	slot_clear(slot);
	*slot = (struct slot){ 0 };
	return slot_open(tree, old.directory, old.name, slot);
}

static void carry_source(struct tree *tree, const struct move *move)
{
	const struct place *from = &move->from->place, *to = &move->to->place;
	struct inode_record record = record_for(tree, from);
	const char *source = place_source(from);
	struct stat status;

	if (!from->in_base && from->source != SOURCE_OF_INODE) {
		record.flags = INODE_OWN_MODE;
		/* It and its subdirectories are about to show sources that have no watch. */
		if (to->has_below && source_stat(tree, to->below.data, &status) == 0)
			follow_rescan(tree, RESCAN_CHANGED);
	} else if (source && to->has_below && streq(source, to->below.data)) {
		/* Home again. A record would cut it off from a parent that has moved. */
		record.source = "";
		upper_drop_original(tree->upper, source);
	} else {
		record.source = source;
		original_cover_directory(tree, source, record.mode, true);
	}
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
		if (!moves[i].from->taken || !moves[i].from->place.inode)
			r = -ESTALE;
	if (r < 0)
		return r;

	if (to->taken)
		slot_vacate(tree, to, count == 1, now);
	slot_vacate(tree, from, false, now);
	for (size_t i = 0; i < count; i++) {
		if (moves_directory(&moves[i]))
			carry_source(tree, &moves[i]);
		slot_fill(tree, moves[i].to, moves[i].from->place.inode->is.id, now);
	}

	r = upper_commit(tree->upper);
	if (r == 0) {
		slot_settle(tree, to);
		slot_settle(tree, from);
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
	if (streq(from.place.path.data, to.place.path.data) ||
	    (to.taken && to.place.inode && to.place.inode == from.place.inode))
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
		if (moves_directory(&moves[i]) && base_is_live(tree->base) && !tree->quota.limit)
			tree_detach_small(tree, moves[i].to->place.path.data);
	return r;
}

int node_rename(struct tree *tree, struct node *directory, const char *name,
		struct node *to_directory, const char *to_name, enum rename_mode mode)
{
	return UNTIL_DONE(try_rename(tree, directory, name, to_directory, to_name, mode));
}
