/* The bytes and attributes of a node: reading, writing and changing them. */
#include "common/file.h"
#include "fs/tree/reads.h"
#include "fs/tree/steps.h"

static void handle_clear(struct handle *handle)
{
	if (handle->node)
		blob_clear(&handle->blob);
	*handle = (struct handle){ 0 };
}

void handles_drop(struct tree *tree, const struct node *node)
{
	for (size_t i = 0; i < HANDLE_COUNT; i++)
		if (!node || tree->handles[i].node == node)
			handle_clear(&tree->handles[i]);
}

static struct handle *handle_find(struct tree *tree, const struct node *node)
{
	for (size_t i = 0; i < HANDLE_COUNT; i++)
		if (tree->handles[i].node == node) {
			tree->handles[i].last_use = ++tree->handle_uses;
			return &tree->handles[i];
		}
	return NULL;
}

/* Takes @blob. It replaces the node's earlier handle, or else the one longest unused. */
static struct handle *handle_keep(struct tree *tree, struct node *node, struct blob *blob,
				  bool writable)
{
	struct handle *handle = tree->handles;

	handles_drop(tree, node);
	for (size_t i = 1; i < HANDLE_COUNT; i++)
		if (tree->handles[i].last_use < handle->last_use)
			handle = &tree->handles[i];

	handle_clear(handle);
	*handle = (struct handle){ node, *blob, writable, ++tree->handle_uses };
	*blob = (struct blob)BLOB_INIT;
	return handle;
}

/* Notes that @reader reads the base's file, or symlink if @bytes is NULL. */
static int admit_reader(struct tree *tree, enum reader reader, const char *base_path,
			const struct stat *status, const struct blob *bytes)
{
	if (reader == READER_PREFETCH && is_host_edit(tree, status->st_ctim))
		return -EAGAIN;
	original_note_read(tree, base_path, status, bytes);
	return 0;
}

static int open_borrowed(struct tree *tree, struct node *node, enum reader reader, struct blob *ret)
{
	_cleanup_info_ struct path_info info = { 0 };
	struct stat status;

	int r = info_of_node(tree, node, &info);
	if (r < 0)
		return r == -ESTALE ? hold_open(tree, node, NULL, ret) : r;

	const char *base_path = info_base_path(&info);
	if (!base_path || (info_verdict(tree, &info, false).traits & PATH_MOUNT_POINT)) {
		*ret = (struct blob)BLOB_INIT;
		return 0;
	}

	r = hold_open(tree, node, base_path, ret);
	if (r == 0 && ret->fd >= 0 && fstat(ret->fd, &status) == 0 && status.st_nlink > 0)
		r = admit_reader(tree, reader, base_path, &status, ret);
	return r;
}

static int update_flags(struct tree *tree, const struct inode *inode, unsigned set, unsigned clear)
{
	struct inode_record record = inode->record;

	record.flags = (record.flags | set) & ~clear;
	if (record.flags != inode->record.flags)
		upper_put_inode(tree->upper, &record);
	return upper_commit(tree->upper);
}

/* Notes that a copied host edit was read. As in original_note_read(), a failure is ignored. */
static void note_copy_read(struct tree *tree, const struct inode *inode)
{
	const struct original_record *original = original_at(tree, inode->record.base_path);

	if (original)
		upper_put_seen(tree->upper, original->path, original->ctime);
	update_flags(tree, inode, 0, INODE_UNREAD);
}

int node_read(struct tree *tree, struct node *node, enum reader reader, const struct blob **ret)
{
	struct handle *handle = handle_find(tree, node);
	_cleanup_blob_ struct blob blob = BLOB_INIT;

	if (!S_ISREG(node->type))
		return -EINVAL;
	if (reader == READER_PREFETCH && node->inode)
		return -EAGAIN;
	if (inode_has(node->inode, INODE_UNREAD))
		note_copy_read(tree, node->inode);

	if (!handle) {
		int r = node_is_self_contained(node)
				? content_open_blob(tree->upper, node->inode->record.content,
						    O_RDONLY, &blob, NULL)
				: open_borrowed(tree, node, reader, &blob);
		/* No report may come of it, and the next open by name must find the new file. */
		if (r == -ESTALE && tree->watcher.active)
			node_recheck(tree, node, RECHECK_POLLED);
		if (r < 0)
			return r == -ENOENT ? -EIO : r;
		handle = handle_keep(tree, node, &blob, false);
	}
	*ret = &handle->blob;
	return 0;
}

int node_read_link(struct tree *tree, struct node *node, enum reader reader, char **ret)
{
	_cleanup_info_ struct path_info info = { 0 };

	if (!S_ISLNK(node->type))
		return -EINVAL;
	if (reader == READER_PREFETCH && node->inode)
		return -EAGAIN;
	if (node->inode) {
		char *target = strdup(node->inode->record.target);
		if (!target)
			return -ENOMEM;
		*ret = target;
		return 0;
	}

	int r = info_stat_node(tree, node, &info);
	if (r == 0)
		r = admit_reader(tree, reader, info_base_path(&info), &info.base, NULL);
	return r < 0 ? r : tree->base->ops->read_link(tree->base, info_base_path(&info), ret);
}

/* Opens a content file that no fork, original or checkpoint shares, which may renew *@content. */
static int open_unshared(struct tree *tree, const struct inode *inode, uint64_t *content,
			 struct blob *ret)
{
	_cleanup_blob_ struct blob blob = BLOB_INIT;
	struct stat status;
	uint64_t size;

	int r = content_open_blob(tree->upper, *content, O_RDWR, &blob, &status);
	if (r < 0)
		return r == -ENOENT ? -EIO : r;

	int is_shared = blob.fd < 0 || status.st_nlink > 1 ? 1 : content_is_kept(tree, inode);
	if (is_shared < 0)
		return is_shared;
	/* The checkpoint's bytes go on counting beside the copy. */
	if (is_shared && content_has_checkpoint(tree, *content) &&
	    (r = tree_check_quota(tree, content_usage(blob.size))) < 0)
		return r;

	if (!is_shared) {
		ret->fd = take_fd(&blob.fd);
	} else if (blob.size == 0) {
		ret->fd = content_create(tree->upper, content);
	} else if ((r = content_from_blob(tree, &blob, content, &size)) == 0) {
		ret->fd = content_open(tree->upper, *content, O_RDWR);
		if (ret->fd < 0)
			content_remove(tree->upper, *content);
	}
	return r < 0 ? r : ret->fd < 0 ? ret->fd : 0;
}

/* Returns a borrowed descriptor. Sets INODE_WRITING, so that the writes need no records. */
static int open_for_writing(struct tree *tree, struct node *node)
{
	_cleanup_blob_ struct blob blob = BLOB_INIT;
	const struct handle *handle = handle_find(tree, node);

	if (handle && handle->writable) {
		int r = update_flags(tree, node->inode, INODE_WRITING, 0);
		return r < 0 ? r : handle->blob.fd;
	}

	struct inode_record record = node->inode->record;
	int r = open_unshared(tree, node->inode, &record.content, &blob);
	if (r < 0)
		return r;

	bool is_new = record.content != node->inode->record.content;
	record.flags |= INODE_WRITING;
	if (is_new || record.flags != node->inode->record.flags)
		upper_put_inode(tree->upper, &record);
	r = commit_with_content(tree, is_new ? record.content : 0);
	return r < 0 ? r : handle_keep(tree, node, &blob, true)->blob.fd;
}

/*
 * Prepares a file for a write from @offset on, after which it is at least @end bytes long. With
 * @keep false a borrowed file is emptied instead of copied.
 */
static int prepare_write(struct tree *tree, struct node *node, uint64_t offset, uint64_t end,
			 bool keep)
{
	if (!S_ISREG(node->type))
		return S_ISDIR(node->type) ? -EISDIR : -EINVAL;
	if (end > INT64_MAX)
		return -EFBIG;
	if (!tree->upper->writable)
		return -EROFS;

	int r = node_check_writable(tree, node, "write");
	if (r == 0)
		r = node_copy_up(tree, node, keep);
	if (r < 0)
		return r;

	const struct inode *inode = node->inode;
	if (end > inode->record.size)
		r = tree_check_quota(tree, content_usage(end) - content_usage(inode->record.size));
	if (r == 0 && inode_has(inode, INODE_UNREAD) && offset < inode->record.size) {
		original_cover(tree, inode->record.base_path, NULL, ORIGINAL_UNREAD);
		r = update_flags(tree, inode, 0, INODE_UNREAD);
	}
	return r;
}

static int try_write(struct tree *tree, struct node *node, const void *data, size_t size,
		     uint64_t offset)
{
	int r = prepare_write(tree, node, offset, offset + size, true);
	int fd = r < 0 ? r : open_for_writing(tree, node);
	if (fd < 0)
		return fd;

	uint64_t old_size = node->inode->record.size;
	r = pwrite_all(fd, data, size, offset);
	if (r < 0)
		return ftruncate(fd, (off_t)old_size) < 0 ? -EIO : r;

	index_note_write(&tree->upper->index, node->inode,
			 offset + size > old_size ? offset + size : old_size, time_now());
	return 0;
}

int node_write(struct tree *tree, struct node *node, const void *data, size_t size, uint64_t offset)
{
	return UNTIL_DONE(try_write(tree, node, data, size, offset));
}

static int try_truncate(struct tree *tree, struct node *node, uint64_t size)
{
	int r = prepare_write(tree, node, size, size, size > 0);
	if (r < 0)
		return r;

	if (size == 0) {
		struct inode_record record = node->inode->record;

		record.size = record.content = 0;
		record.mtime = record.ctime = time_now();
		handles_drop(tree, node);
		upper_put_inode(tree->upper, &record);
		return upper_commit(tree->upper);
	}

	int fd = open_for_writing(tree, node);
	if (fd < 0)
		return fd;
	if (ftruncate(fd, (off_t)size) < 0)
		return negative_errno();
	index_note_write(&tree->upper->index, node->inode, size, time_now());
	return 0;
}

static int try_allocate(struct tree *tree, struct node *node, unsigned flags, uint64_t offset,
			uint64_t size)
{
	uint64_t least_size = flags & ALLOCATE_EXTEND ? offset + size : 0;

	int r = prepare_write(tree, node, flags & ALLOCATE_CLEAR ? offset : UINT64_MAX, least_size,
			      true);
	int fd = r < 0 ? r : open_for_writing(tree, node);
	if (fd < 0)
		return fd;

	if ((flags & ALLOCATE_CLEAR) && (r = punch_hole(fd, (off_t)offset, (off_t)size)) < 0)
		return r;
	/* Reserve nothing under a disk limit: it counts sizes, and would miss these blocks. */
	if ((flags & ALLOCATE_RESERVE) && !tree->quota.limit &&
	    (r = reserve_space(fd, (off_t)offset, (off_t)size)) < 0 && r != -EOPNOTSUPP)
		return r;

	uint64_t new_size = node->inode->record.size;
	if (least_size > new_size) {
		new_size = least_size;
		if (ftruncate(fd, (off_t)new_size) < 0)
			return negative_errno();
	}
	index_note_write(&tree->upper->index, node->inode, new_size, time_now());
	return 0;
}

int node_allocate(struct tree *tree, struct node *node, unsigned flags, uint64_t offset,
		  uint64_t size)
{
	return UNTIL_DONE(try_allocate(tree, node, flags, offset, size));
}

static int try_set_attributes(struct tree *tree, struct node *node, unsigned which,
			      const struct stat *to)
{
	_cleanup_info_ struct path_info info = { 0 };
	struct timespec now = time_now();

	int r = node_check_writable(tree, node,
				    which & SET_MODE		  ? "chmod"
				    : which & (SET_UID | SET_GID) ? "chown"
								  : "touch");
	if (r == 0)
		r = node_ensure_inode(tree, node);
	if (r == 0)
		r = inode_has(node->inode, INODE_BORROWED) ? info_stat_node(tree, node, &info)
							   : node_stat(tree, node, &info.status);
	if (r < 0)
		return r;

	info.inode = node->inode;
	struct inode_record record = inode_record_of(tree, &info);
	if (which & (SET_MODE | SET_UID | SET_GID))
		record.flags |= INODE_OWN_MODE;
	if (record.flags & INODE_OWN_MODE)
		original_note_mode(tree, &info);
	if (which & SET_MODE)
		record.mode = node->type | (to->st_mode & 07777);
	if (which & SET_UID)
		record.uid = to->st_uid;
	if (which & SET_GID)
		record.gid = to->st_gid;
	if (which & SET_ATIME)
		record.atime = to->st_atim.tv_nsec == UTIME_NOW ? now : to->st_atim;
	if (which & SET_MTIME)
		record.mtime = to->st_mtim.tv_nsec == UTIME_NOW ? now : to->st_mtim;
	record.ctime = now;
	record.flags &= ~(uint32_t)INODE_WRITING;

	upper_put_inode(tree->upper, &record);
	return upper_commit(tree->upper);
}

int node_set_attributes(struct tree *tree, struct node *node, unsigned which, const struct stat *to)
{
	if (which & SET_SIZE) {
		int r = UNTIL_DONE(try_truncate(tree, node, (uint64_t)to->st_size));
		if (r < 0 || which == SET_SIZE)
			return r;
	}
	return UNTIL_DONE(try_set_attributes(tree, node, which, to));
}

static int sync_descriptors(const int *fds, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (fds[i] >= 0 && fsync(fds[i]) < 0)
			return negative_errno();
	return 0;
}

int node_sync(struct tree *tree, struct node *node)
{
	_cleanup_blob_ struct blob blob = BLOB_INIT;
	struct upper *upper = tree->upper;
	uint64_t commits = upper->commits;

	if (!node->inode || upper->log_fd < 0)
		return 0;

	int r = content_open_blob(tree->upper, node->inode->record.content, O_RDONLY, &blob, NULL);
	if (r < 0)
		return r;

	/* A duplicate, since another thread may compact the log and close its descriptor. */
	_cleanup_close_ int log_fd = fcntl(upper->log_fd, F_DUPFD_CLOEXEC, 0);
	if (log_fd < 0)
		return negative_errno();

	/* The parent is synced only the first time, and the log only after new commits. */
	const int fds[] = { blob.fd, log_fd, upper->dir_fd, upper->parent_fd };
	size_t count = upper->synced_commits == 0 ? 4 : upper->synced_commits > commits ? 1 : 3;
	bool paused = tree->hooks.pause && tree->hooks.pause(tree->hooks.data);
	r = sync_descriptors(fds, count);
	if (paused && !tree->hooks.resume(tree->hooks.data))
		return -ENOTCONN;
	if (r == 0 && upper->synced_commits <= commits)
		upper->synced_commits = commits + 1;
	return r;
}
