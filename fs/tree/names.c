/* Creating, linking and removing names, and the slots that rename.c uses too. */
#include "common/text.h"
#include "fs/tree/catch_up.h"

enum {
	NAME_COUNT_MAX = 65000,
};

void slot_clear(struct slot *slot)
{
	info_clear(&slot->info);
}

int slot_open(struct tree *tree, struct node *directory, const char *name, struct slot *out)
{
	_cleanup_info_ struct path_info info = { 0 };

	if (strlen(name) > NAME_SIZE_MAX)
		return -ENAMETOOLONG;
	if (!*name || strchr(name, '/') || streq(name, ".") || streq(name, ".."))
		return -EINVAL;
	if (!S_ISDIR(directory->type))
		return -ENOTDIR;

	int r = info_of_node(tree, directory, &info);
	if (r == 0)
		r = info_of_child(tree, &info, name, &out->info);
	if (r != 0)
		return r;

	r = info_stat(tree, &out->info);
	out->directory = directory;
	out->name = name;
	out->taken = r == 0;
	return r == -ENOENT ? 0 : r;
}

int slot_permit(struct tree *tree, const struct slot *slot, bool is_directory, const char *op)
{
	struct path_info info = slot->info;

	/* A free name has no base path to take rules from, unless a hidden file is really there. */
	if (!slot->taken)
		info.kind = BASE_PATH_NONE;

	struct verdict verdict = info_verdict(tree, &info, is_directory);
	if (!slot->taken && (slot->info.inode || slot->info.in_base) &&
	    (slot->info.verdict.traits & PATH_HIDDEN))
		verdict = slot->info.verdict;

	int r = tree_permit(tree, verdict, op, info.path.data);
	return r == 0 && (verdict.traits & PATH_PINNED) ? -EBUSY : r;
}

static int refuse_child(struct tree *tree, const struct path_info *info, void *data)
{
	(void)tree, (void)info, (void)data;
	return -ENOTEMPTY;
}

int slot_check_removable(struct tree *tree, const struct slot *slot, bool is_directory)
{
	if (S_ISDIR(slot->info.status.st_mode) != is_directory)
		return is_directory ? -ENOTDIR : -EISDIR;
	return is_directory ? tree_each_child(tree, &slot->info, refuse_child, NULL) : 0;
}

/* A deleted base file may be open, so its node gets an inode that has no name. */
static void make_orphan(struct tree *tree, struct slot *slot)
{
	const struct path_info *info = &slot->info;
	const struct node *node = slot->destroyed;
	_cleanup_free_ char *target = NULL;

	if (!node || node->inode || node->type != (info->status.st_mode & S_IFMT))
		return;
	if (S_ISLNK(node->type) &&
	    (tree->base->ops->read_link(tree->base, info_base_path(info), &target) < 0 || !*target))
		return;

	struct inode_record record = inode_record_of(tree, info);
	if (target)
		record.target = target;
	upper_put_inode(tree->upper, &record);
	slot->orphan = record.id;
}

static bool shows_implied_path(const struct path_info *info)
{
	const char *base_path = info_base_path(info);

	return base_path && info->has_implied && streq(base_path, info->implied.data);
}

/* ORIGINAL_UNREAD if the file's bytes are a host edit that nothing has read. */
static unsigned unread_flag(const struct tree *tree, const struct path_info *info)
{
	bool unread = info->in_base ? original_is_unread(tree, info_base_path(info), &info->base)
				    : inode_has(info->inode, INODE_UNREAD);

	return unread ? ORIGINAL_UNREAD : 0;
}

/* Covers the base's file if it shows here, and records when a host edit is destroyed unread. */
static void cover_file(struct tree *tree, const struct path_info *info, bool destroy)
{
	bool is_last = destroy && (!info->inode || info->inode->name_count == 1);
	unsigned flags = is_last ? unread_flag(tree, info) : 0;

	if (flags || (info->in_base && shows_implied_path(info)))
		original_cover(tree, info_base_path(info), info->in_base ? &info->base : NULL,
			       flags);
}

static void cover_directory(struct tree *tree, const struct path_info *info)
{
	const char *base_path = info_base_path(info);

	if (info->in_base)
		original_cover_directory(tree, base_path, info->base.st_mode, false);
	else if (info->kind == BASE_PATH_RECORDED)
		original_cover_directory(tree, base_path, info->status.st_mode, false);
}

void slot_vacate(struct tree *tree, struct slot *slot, bool destroy, struct timespec now)
{
	const struct path_info *info = &slot->info;
	struct stat status;

	if (destroy)
		slot->destroyed = node_find(tree, slot->directory, slot->name);
	if (!info->inode)
		make_orphan(tree, slot);
	else if (tree->watcher.active && (!info->in_base || !shows_implied_path(info)))
		slot->uncovers = info_has_uncovered_base(tree, info, &status);

	if (!S_ISDIR(info->status.st_mode))
		cover_file(tree, info, destroy);
	else if (destroy)
		cover_directory(tree, info);
	upper_put_name(tree->upper, slot->directory->inode, slot->name, 0, now);
}

static bool returns_to_base_path(const struct path_info *info, const struct inode *inode)
{
	return inode_has(inode, INODE_BORROWED) && info->has_implied &&
	       streq(inode->record.base_path, info->implied.data) &&
	       streq(inode->record.base_path, info->path.data);
}

void slot_fill(struct tree *tree, struct slot *slot, uint64_t inode, struct timespec now)
{
	const struct inode *file = index_inode(&tree->upper->index, inode);

	/* A borrowed file that is back at its base path is no longer a change, but for its mode. */
	if (returns_to_base_path(&slot->info, file))
		original_uncover(tree, slot->info.path.data, inode_has(file, INODE_OWN_MODE));
	upper_put_name(tree->upper, slot->directory->inode, slot->name, inode, now);
	slot->uncovers = false;
}

void slot_update_nodes(struct tree *tree, const struct slot *slot)
{
	if (slot->destroyed)
		watcher_remove_node(tree, slot->destroyed);
	if (slot->destroyed && slot->orphan)
		node_attach(tree, slot->destroyed, index_inode(&tree->upper->index, slot->orphan));

	struct node *left = node_find(tree, slot->directory, slot->name);
	if (left && !left->inode)
		node_make_stale(tree, left);
	if (slot->uncovers)
		invalidate_name(tree, slot->directory, slot->name);
}

static int prepare_new_name(struct tree *tree, struct slot *slot, mode_t mode, const char *op)
{
	int r = slot->taken ? -EEXIST : slot_permit(tree, slot, S_ISDIR(mode), op);

	if (r == 0)
		r = tree_permit_symlink(tree, mode, op, slot->info.path.data);
	if (r == 0)
		r = tree_check_quota(tree, 1);
	if (r == 0)
		r = node_ensure_inode(tree, slot->directory);
	if (r == 0 && !S_ISDIR(mode))
		r = original_save_if_removed(tree, slot->info.path.data);
	return r;
}

static int commit_new_name(struct tree *tree, struct slot *slot, uint64_t inode,
			   struct timespec now, struct found *ret)
{
	_cleanup_info_ struct path_info info = { 0 };

	slot_fill(tree, slot, inode, now);
	int r = upper_commit(tree->upper);
	if (r < 0)
		return r;
	slot_update_nodes(tree, slot);

	r = info_of_entry(
		tree, index_entry(&tree->upper->index, slot->directory->inode, slot->name), &info);
	if (r == 0)
		r = info_stat(tree, &info);
	return r < 0 ? r : node_get(tree, slot->directory, slot->name, &info, ret);
}

/* Adds to the frame, and returns the id. */
static uint64_t put_new_inode(struct tree *tree, const struct stat *parent,
			      const struct new_file *file, struct timespec now)
{
	bool is_directory = S_ISDIR(file->mode);
	uint64_t id = upper_new_id(tree->upper);
	bool inherits_group = parent->st_mode & S_ISGID;
	struct inode_record record = {
		.id = id,
		.ino = BASE_INO_LIMIT + id,
		.size = is_directory   ? 4096
			: file->target ? strlen(file->target)
				       : 0,
		.flags = INODE_OWN_MODE,
		.mode = file->mode | (is_directory && inherits_group ? S_ISGID : 0),
		.uid = file->uid,
		.gid = inherits_group ? parent->st_gid : file->gid,
		.atime = now,
		.mtime = now,
		.ctime = now,
		.target = file->target,
	};
	upper_put_inode(tree->upper, &record);
	return id;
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
	return commit_new_name(tree, &slot, put_new_inode(tree, &parent, file, now), now, ret);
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

int node_create_nameless(struct tree *tree, struct node *directory, const struct new_file *file,
			 struct found *ret)
{
	struct stat parent;

	int r = S_ISREG(file->mode) ? node_check_writable(tree, directory, "create") : -EINVAL;
	if (r == 0)
		r = node_stat(tree, directory, &parent);
	if (r != 0)
		return r;

	uint64_t id = put_new_inode(tree, &parent, file, time_now());
	r = upper_commit(tree->upper);
	if (r < 0)
		return r;

	struct path_info info = { .inode = index_inode(&tree->upper->index, id) };
	inode_stat(tree, info.inode, &info.status);
	r = node_get(tree, directory, "", &info, ret);
	if (r == 0)
		ret->node->flags |= NODE_LINKABLE;
	return r;
}

static int try_link(struct tree *tree, struct node *node, struct node *directory, const char *name,
		    struct found *ret)
{
	_cleanup_(slot_clear) struct slot slot = { 0 };

	if (S_ISDIR(node->type))
		return -EPERM;
	if (node->inode && node->inode->name_count == 0 && !(node->flags & NODE_LINKABLE))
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
	if (r != 0)
		return r;

	/* A log that was rewritten meanwhile has no inode without a name. */
	if (node->inode->name_count == 0)
		upper_put_inode(tree->upper, &node->inode->record);
	if (node->inode->name_count == 0 && node->inode->xattrs.data)
		upper_put_xattrs(tree->upper, node->inode, node->inode->xattrs);
	return commit_new_name(tree, &slot, node->inode->record.id, time_now(), ret);
}

int node_link(struct tree *tree, struct node *node, struct node *directory, const char *name,
	      struct found *ret)
{
	return UNTIL_DONE(try_link(tree, node, directory, name, ret));
}

/* Adds to the frame that a base file is gone for good, which a rename's record does not tell. */
static void note_removal(struct tree *tree, const struct path_info *info)
{
	const char *base_path = info_base_path(info);

	if (base_path && !S_ISDIR(info->status.st_mode) &&
	    (!info->inode || info->inode->name_count == 1))
		original_cover(tree, base_path, info->in_base ? &info->base : NULL,
			       ORIGINAL_REMOVED | unread_flag(tree, info));
}

int node_remove(struct tree *tree, struct node *directory, const char *name, bool is_directory)
{
	_cleanup_(slot_clear) struct slot slot = { 0 };

	int r = slot_open(tree, directory, name, &slot);
	if (r == 0 && !slot.taken)
		r = -ENOENT;
	if (r == 0)
		r = slot_permit(tree, &slot, S_ISDIR(slot.info.status.st_mode), "remove");
	if (r == 0)
		r = slot_check_removable(tree, &slot, is_directory);
	if (r == 0)
		r = node_ensure_inode(tree, directory);
	if (r != 0)
		return r;

	original_prepare_removal(tree, &slot.info);
	slot_vacate(tree, &slot, true, time_now());
	note_removal(tree, &slot.info);
	r = upper_commit(tree->upper);
	if (r == 0)
		slot_update_nodes(tree, &slot);
	return r;
}
