/*
 * Making and removing names. Each operation checks, then does whatever can be done ahead and twice
 * without harm (promotion, saving originals), and last commits one frame.
 */
#include "common/text.h"
#include "fs/tree/internal.h"

enum {
	NAME_COUNT_MAX = 65000,
};

void slot_clear(struct slot *slot)
{
	place_clear(&slot->place);
}

int slot_open(struct tree *tree, struct node *directory, const char *name, struct slot *out)
{
	_cleanup_place_ struct place place = { 0 };

	if (strlen(name) > NAME_SIZE_MAX)
		return -ENAMETOOLONG;
	if (!*name || strchr(name, '/') || streq(name, ".") || streq(name, ".."))
		return -EINVAL;
	if (!S_ISDIR(directory->type))
		return -ENOTDIR;

	int r = place_of_node(tree, directory, &place);
	if (r == 0)
		r = place_of_child(tree, &place, name, &out->place);
	if (r != 0)
		return r;

	r = place_look(tree, &out->place);
	out->directory = directory;
	out->name = name;
	out->taken = r == 0;
	return r == -ENOENT ? 0 : r;
}

int slot_permit(struct tree *tree, const struct slot *slot, bool is_directory, const char *op)
{
	struct place place = slot->place;

	/* A free name has no past. One that only looks free is not to be had. */
	if (!slot->taken)
		place.source = SOURCE_NONE;

	struct verdict verdict = place_judge(tree, &place, is_directory);
	if (!slot->taken && (slot->place.inode || slot->place.in_base) &&
	    (slot->place.verdict.traits & PATH_HIDDEN))
		verdict = slot->place.verdict;

	int r = tree_permit(tree, verdict, op, place.path.data);
	return r == 0 && (verdict.traits & PATH_PINNED) ? -EBUSY : r;
}

static int refuse_child(struct tree *tree, const struct place *place, void *data)
{
	(void)tree, (void)place, (void)data;
	return -ENOTEMPTY;
}

int slot_check_removable(struct tree *tree, const struct slot *slot, bool is_directory)
{
	if (S_ISDIR(slot->place.status.st_mode) != is_directory)
		return is_directory ? -ENOTDIR : -EISDIR;
	return is_directory ? place_each_child(tree, &slot->place, refuse_child, NULL) : 0;
}

/* The node of a base file may be open, and needs an inode to live on without its name. */
static void make_orphan(struct tree *tree, struct slot *slot)
{
	const struct place *place = &slot->place;
	const struct node *node = slot->destroyed;
	_cleanup_free_ char *target = NULL;

	if (!node || node->inode || node->type != (place->status.st_mode & S_IFMT))
		return;
	if (S_ISLNK(node->type) &&
	    (tree->base->ops->read_link(tree->base, place_source(place), &target) < 0 || !*target))
		return;

	struct inode_record record = record_for(tree, place);
	if (target)
		record.target = target;
	upper_put_inode(tree->upper, &record);
	slot->orphan = record.id;
}

static bool shows_what_is_below(const struct place *place)
{
	const char *source = place_source(place);

	return source && place->has_below && streq(source, place->below.data);
}

static void cover_file(struct tree *tree, const struct place *place, bool destroy)
{
	const struct inode *inode = place->inode;
	const char *source = place_source(place);
	bool is_last = destroy && (!inode || inode->name_count == 1);

	if (!place->in_base) {
		if (is_last && inode_has(inode, INODE_UNREAD))
			original_cover(tree, source, NULL, ORIGINAL_UNREAD);
	} else if (is_last && original_is_unread(tree, source, &place->base)) {
		original_cover(tree, source, &place->base, ORIGINAL_UNREAD);
	} else if (shows_what_is_below(place)) {
		original_cover(tree, source, &place->base, 0);
	}
}

static void cover_directory(struct tree *tree, const struct place *place)
{
	const char *source = place_source(place);

	if (place->in_base)
		original_cover_directory(tree, source, place->base.st_mode, false);
	else if (place->source == SOURCE_OF_INODE)
		original_cover_directory(tree, source, place->status.st_mode, false);
}

void slot_vacate(struct tree *tree, struct slot *slot, bool destroy, struct timespec now)
{
	const struct place *place = &slot->place;
	struct stat status;

	if (destroy)
		slot->destroyed = node_find(tree, slot->directory, slot->name);
	if (!place->inode)
		make_orphan(tree, slot);
	else if (tree->follower.active && (!place->in_base || !shows_what_is_below(place)))
		slot->uncovers = place_hides_base(tree, place, &status);

	if (!S_ISDIR(place->status.st_mode))
		cover_file(tree, place, destroy);
	else if (destroy)
		cover_directory(tree, place);
	upper_put_name(tree->upper, slot->directory->inode, slot->name, 0, now);
}

static bool comes_home(const struct place *place, const struct inode *inode)
{
	return inode_has(inode, INODE_BORROWED) && place->has_below &&
	       streq(inode->is.source, place->below.data) &&
	       streq(inode->is.source, place->path.data);
}

void slot_fill(struct tree *tree, struct slot *slot, uint64_t inode, struct timespec now)
{
	/* It has followed the base all along, so what the host did meanwhile is no change. */
	if (comes_home(&slot->place, index_inode(&tree->upper->index, inode)))
		upper_drop_original(tree->upper, slot->place.path.data);
	upper_put_name(tree->upper, slot->directory->inode, slot->name, inode, now);
	slot->uncovers = false;
}

void slot_settle(struct tree *tree, const struct slot *slot)
{
	if (slot->destroyed)
		follow_forget(tree, slot->destroyed);
	if (slot->destroyed && slot->orphan)
		node_attach(tree, slot->destroyed, index_inode(&tree->upper->index, slot->orphan));

	struct node *left = node_find(tree, slot->directory, slot->name);
	if (left && !left->inode)
		node_make_stale(tree, left);
	if (slot->uncovers)
		follow_name(tree, slot->directory, slot->name);
}

static int prepare_new_name(struct tree *tree, struct slot *slot, mode_t mode, const char *op)
{
	int r = slot->taken ? -EEXIST : slot_permit(tree, slot, S_ISDIR(mode), op);

	if (r == 0)
		r = tree_permit_symlink(tree, mode, op, slot->place.path.data);
	if (r == 0)
		r = tree_charge(tree, 1);
	if (r == 0)
		r = node_promote(tree, slot->directory);
	if (r == 0 && !S_ISDIR(mode))
		r = original_save_unshown(tree, slot->place.path.data);
	return r;
}

static int commit_new_name(struct tree *tree, struct slot *slot, uint64_t inode,
			   struct timespec now, struct found *ret)
{
	_cleanup_place_ struct place place = { 0 };

	slot_fill(tree, slot, inode, now);
	int r = upper_commit(tree->upper);
	if (r < 0)
		return r;
	slot_settle(tree, slot);

	r = place_of_entry(
		tree, index_entry(&tree->upper->index, slot->directory->inode, slot->name), &place);
	if (r == 0)
		r = place_look(tree, &place);
	return r < 0 ? r : node_get(tree, slot->directory, slot->name, &place, ret);
}

static int try_create(struct tree *tree, struct node *directory, const char *name,
		      const struct new_file *file, struct found *ret)
{
	_cleanup_(slot_clear) struct slot slot = { 0 };
	bool is_directory = S_ISDIR(file->mode);
	struct stat parent;

	int r = slot_open(tree, directory, name, &slot);
	if (r == 0)
		r = prepare_new_name(tree, &slot, file->mode,
				     is_directory	   ? "mkdir"
				     : S_ISLNK(file->mode) ? "symlink"
							   : "create");
	if (r == 0)
		r = node_stat(tree, directory, &parent);
	if (r != 0)
		return r;

	struct timespec now = time_now();
	uint64_t id = upper_new_id(tree->upper);
	bool inherits_group = parent.st_mode & S_ISGID;
	struct inode_record record = {
		.id = id,
		.ino = BASE_INO_LIMIT + id,
		.size = is_directory   ? 4096
			: file->target ? strlen(file->target)
				       : 0,
		.flags = INODE_OWN_MODE,
		.mode = file->mode | (is_directory && inherits_group ? S_ISGID : 0),
		.uid = file->uid,
		.gid = inherits_group ? parent.st_gid : file->gid,
		.atime = now,
		.mtime = now,
		.ctime = now,
		.target = file->target,
	};
	upper_put_inode(tree->upper, &record);
	return commit_new_name(tree, &slot, id, now, ret);
}

int node_create(struct tree *tree, struct node *directory, const char *name,
		const struct new_file *file, struct found *ret)
{
	mode_t mode = file->mode;

	if (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode) && !S_ISFIFO(mode) &&
	    !S_ISSOCK(mode))
		return -EPERM;
	if (S_ISLNK(mode) != (file->target && *file->target))
		return -EINVAL;
	return UNTIL_DONE(try_create(tree, directory, name, file, ret));
}

static int try_link(struct tree *tree, struct node *node, struct node *directory, const char *name,
		    struct found *ret)
{
	_cleanup_(slot_clear) struct slot slot = { 0 };

	if (S_ISDIR(node->type))
		return -EPERM;
	if (node->inode && node->inode->name_count == 0)
		return -ENOENT;
	if (node->inode && node->inode->name_count >= NAME_COUNT_MAX)
		return -EMLINK;

	int r = node_check_writable(tree, node, "link");
	if (r == 0)
		r = slot_open(tree, directory, name, &slot);
	if (r == 0)
		r = prepare_new_name(tree, &slot, node->type, "link");
	if (r == 0)
		r = node_prepare_move(tree, node);
	return r != 0 ? r : commit_new_name(tree, &slot, node->inode->is.id, time_now(), ret);
}

int node_link(struct tree *tree, struct node *node, struct node *directory, const char *name,
	      struct found *ret)
{
	return UNTIL_DONE(try_link(tree, node, directory, name, ret));
}

int node_remove(struct tree *tree, struct node *directory, const char *name, bool is_directory)
{
	_cleanup_(slot_clear) struct slot slot = { 0 };

	int r = slot_open(tree, directory, name, &slot);
	if (r == 0 && !slot.taken)
		r = -ENOENT;
	if (r == 0)
		r = slot_permit(tree, &slot, S_ISDIR(slot.place.status.st_mode), "remove");
	if (r == 0)
		r = slot_check_removable(tree, &slot, is_directory);
	if (r == 0)
		r = node_promote(tree, directory);
	if (r != 0)
		return r;

	slot_vacate(tree, &slot, true, time_now());
	r = upper_commit(tree->upper);
	if (r == 0)
		slot_settle(tree, &slot);
	return r;
}
