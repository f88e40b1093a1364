/* How a base file becomes the sandbox's own: first it gets an inode, and later its bytes. */
#include "fs/tree/catch_up.h"

enum {
	/* The tree is unlocked while more than this is copied. */
	QUICK_COPY_MAX = 1 << 20,
};

int commit_with_content(struct tree *tree, uint64_t content)
{
	int r = upper_commit(tree->upper);

	/* If @failure is set the log may hold the frame, which refers to the content file. */
	if (r < 0 && !tree->upper->failure)
		content_remove(tree->upper, content);
	return r;
}

static bool is_same_file_unchanged(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       time_compare(a->st_mtim, b->st_mtim) == 0;
}

/* Copies with the tree unlocked, and leaves the result for the restarted operation. */
static int copy_while_paused(struct tree *tree, const struct blob *blob, int fd,
			     const struct finished_copy *copy)
{
	int r = blob_copy(blob, fd);

	if (!tree->hooks.resume(tree->hooks.data))
		return -ENOTCONN;
	if (r < 0) {
		content_remove(tree->upper, copy->content);
		return r;
	}
	tree->finished_copy = *copy;
	return START_OVER;
}

int content_from_blob(struct tree *tree, const struct blob *blob, uint64_t *ret_content,
		      uint64_t *ret_size)
{
	struct stat written = { 0 };
	struct finished_copy *finished = &tree->finished_copy, copy = { 0 };
	bool slow =
		blob->size > QUICK_COPY_MAX && blob->fd >= 0 && fstat(blob->fd, &copy.from) == 0;
	int r = 0;

	if (slow && finished->content && is_same_file_unchanged(&finished->from, &copy.from)) {
		copy.content = finished->content;
		finished->content = 0;
	} else if (blob->size > 0) {
		_cleanup_close_ int fd = content_create(tree->upper, &copy.content);
		if (fd < 0)
			return fd;

		/* If the file was edited during an unlocked copy, stay locked this time. */
		if (slow && !finished->content && tree->hooks.pause &&
		    tree->hooks.pause(tree->hooks.data))
			return copy_while_paused(tree, blob, fd, &copy);
		r = blob_copy(blob, fd);
	}

	if (r == 0 && copy.content &&
	    fstatat(tree->upper->dir_fd, content_name(copy.content).text, &written,
		    AT_SYMLINK_NOFOLLOW) < 0)
		r = negative_errno();
	if (r < 0) {
		content_remove(tree->upper, copy.content);
		return r;
	}
	*ret_content = copy.content;
	*ret_size = (uint64_t)written.st_size;
	return 0;
}

struct inode_record inode_record_of(struct tree *tree, const struct path_info *info)
{
	const struct stat *status = &info->status;
	const char *base_path = info_base_path(info);
	struct inode_record record;

	if (info->inode)
		record = info->inode->record;
	else
		record = (struct inode_record){
			.id = upper_new_id(tree->upper),
			.flags = S_ISDIR(status->st_mode)   ? INODE_INHERITED
				 : S_ISREG(status->st_mode) ? INODE_BORROWED
							    : INODE_OWN_MODE,
			.base_path = base_path && !S_ISDIR(status->st_mode) ? base_path : "",
			.target = "",
		};

	record.ino = status->st_ino;
	record.size = (uint64_t)status->st_size;
	record.mode = status->st_mode;
	record.uid = status->st_uid;
	record.gid = status->st_gid;
	record.atime = status->st_atim;
	record.mtime = status->st_mtim;
	record.ctime = status->st_ctim;
	return record;
}

/* Before a file is copied up: saves the originals of its base path and of its present path. */
static int save_originals(struct tree *tree, const struct path_info *info)
{
	int r = original_save(tree, info_base_path(info));

	if (r == 0 && !info->removed && info_is_moved(info))
		r = original_save_if_removed(tree, info->path.data);
	return r;
}

static int make_inode(struct tree *tree, struct node *node)
{
	_cleanup_info_ struct path_info info = { 0 };
	_cleanup_free_ char *target = NULL;
	bool is_copied = !S_ISDIR(node->type) && !S_ISREG(node->type);

	int r = info_stat_node(tree, node, &info);
	if (r == 0 && (info.verdict.traits & PATH_MOUNT_POINT))
		r = -EBUSY;
	if (r == 0 && is_copied)
		r = save_originals(tree, &info);
	if (r == 0 && S_ISLNK(node->type))
		r = tree->base->ops->read_link(tree->base, info_base_path(&info), &target);
	if (r == 0 && target && !*target)
		r = -EINVAL;
	if (r < 0)
		return r;

	struct inode_record record = inode_record_of(tree, &info);
	if (target)
		record.target = target;
	upper_put_inode(tree->upper, &record);
	upper_put_name(tree->upper, node->parent->inode, node->name, record.id,
		       (struct timespec){ 0 });
	if (is_copied)
		original_cover(tree, record.base_path, &info.base, 0);

	r = upper_commit(tree->upper);
	if (r == 0)
		node_attach(tree, node, index_inode(&tree->upper->index, record.id));
	return r;
}

int node_ensure_inode(struct tree *tree, struct node *node)
{
	_cleanup_free_ struct node **nodes = NULL;
	size_t count = 0;
	int r = 0;

	for (; !node->inode; node = node->parent) {
		if (array_grow(&nodes, count, sizeof(struct node *)) < 0)
			return -ENOMEM;
		nodes[count++] = node;
	}
	while (count > 0 && r == 0)
		r = make_inode(tree, nodes[--count]);
	return r;
}

/* Shares the saved original's content file if that has the same bytes, and otherwise copies. */
static int share_or_copy_bytes(struct tree *tree, const struct path_info *info,
			       struct inode_record *record)
{
	const struct original_record *original = original_at(tree, record->base_path);
	_cleanup_blob_ struct blob blob = BLOB_INIT;

	if (original && original->content && original_matches(original, &info->base) &&
	    content_share(tree->upper, original->content, &record->content) == 0)
		return 0;

	int r = tree_base_open(tree, record->base_path, &blob);
	return r < 0 ? r : content_from_blob(tree, &blob, &record->content, &record->size);
}

/* For a borrowed file with an inode. @flags is 0 or INODE_UNCHARGED. */
static int stop_borrowing(struct tree *tree, struct node *node, bool keep, unsigned flags)
{
	_cleanup_info_ struct path_info info = { 0 };

	int r = info_stat_node(tree, node, &info);
	if (r == 0 && keep && !(flags & INODE_UNCHARGED))
		r = tree_check_quota(tree, content_usage((uint64_t)info.status.st_size));
	if (r == 0)
		r = save_originals(tree, &info);
	if (r < 0)
		return r;

	struct inode_record record = inode_record_of(tree, &info);
	bool unread = original_is_unread(tree, record.base_path, &info.base);

	record.flags = flags | INODE_OWN_MODE | (unread && keep ? INODE_UNREAD : 0);
	/* Its other hard links in the base do not get the write, so it needs a new number. */
	if (info.base.st_nlink > 1)
		record.ino = BASE_INO_LIMIT + record.id;
	if (!keep)
		record.size = 0;
	else if ((r = share_or_copy_bytes(tree, &info, &record)) < 0)
		return r;

	upper_put_inode(tree->upper, &record);
	xattrs_keep(tree, &info);
	original_cover(tree, record.base_path, &info.base, unread && !keep ? ORIGINAL_UNREAD : 0);
	handles_drop(tree, node);
	return commit_with_content(tree, record.content);
}

/* A copy that was made for a rename counts towards the disk limit from its first write. */
static int charge(struct tree *tree, const struct inode *inode, bool keep)
{
	struct inode_record record = inode->record;

	int r = keep ? tree_check_quota(tree, content_usage(record.size)) : 0;
	if (r < 0)
		return r;

	record.flags &= ~(uint32_t)INODE_UNCHARGED;
	upper_put_inode(tree->upper, &record);
	return upper_commit(tree->upper);
}

int node_copy_up(struct tree *tree, struct node *node, bool keep)
{
	int r = node_ensure_inode(tree, node);
	if (r < 0)
		return r;
	if (inode_has(node->inode, INODE_UNCHARGED))
		return charge(tree, node->inode, keep);
	return inode_has(node->inode, INODE_BORROWED) ? stop_borrowing(tree, node, keep, 0) : 0;
}

int node_make_own(struct tree *tree, struct node *node)
{
	int r = node_ensure_inode(tree, node);
	if (r < 0 || !inode_has(node->inode, INODE_BORROWED))
		return r;
	return stop_borrowing(tree, node, true, INODE_UNCHARGED);
}

int node_prepare_move(struct tree *tree, struct node *node)
{
	struct stat status;

	int r = node_ensure_inode(tree, node);
	if (r < 0 || !inode_has(node->inode, INODE_BORROWED) || !base_is_live(tree->base))
		return r;

	r = node_stat(tree, node, &status);
	if (r == 0 && status.st_size <= MOVE_COPY_MAX)
		r = node_make_own(tree, node);
	if (inode_has(node->inode, INODE_BORROWED)) {
		watcher_poll_node(tree, node);
		backlog_add(tree);
	}
	/* A rename must work on an unreadable file and on a full disk: go on borrowing. */
	return r == -EACCES || r == -ENOSPC ? 0 : r;
}
