/* Opening a tree, and reading it by path. */
#include "common/path.h"
#include "fs/tree/cursor.h"
#include "fs/tree/reads.h"
#include "fs/tree/steps.h"

int tree_open(struct base *base, struct rules *rules, const struct tree_options *options,
	      struct tree **ret, struct sbx_error *err)
{
	_cleanup_(tree_freep) struct tree *tree = calloc(1, sizeof(*tree));
	if (!tree) {
		base_free(base);
		rules_free(rules);
		return error_oom(err);
	}

	tree->base = base;
	tree->rules = rules;
	tree->watcher.fd = -1;

	int r = upper_open(options->upper_path, options->writable, options->born, &tree->upper,
			   err);
	if (r < 0)
		return r;

	tree->root = node_new_root(tree);
	tree->cursor = cursor_new(&tree->upper->index);
	if (!tree->root || !tree->cursor)
		return error_oom(err);

	/* In case the base's root has no times. With a ctime of zero, any that it has win. */
	struct inode_record *root = &tree->root->inode->record;
	if (time_is_zero(root->ctime))
		root->atime = root->mtime = tree->upper->index.counters.born;

	if (options->checkpoint && (r = tree_show_checkpoint(tree, *options->checkpoint, err)) < 0)
		return r;

	*ret = TAKE_PTR(tree);
	return 0;
}

void tree_free(struct tree *tree)
{
	if (!tree)
		return;
	reads_finish(tree);
	tree_release_paths(tree);
	cursor_free(tree->cursor);
	tree_drop_caches(tree, NULL);
	watcher_clear(&tree->watcher);
	TABLE_FOREACH(struct node, node, &tree->nodes) {
		hold_release(tree, node);
		node_free(node);
	}
	table_clear(&tree->numbers);
	table_clear(&tree->nodes);
	upper_free(tree->upper);
	rules_free(tree->rules);
	base_free(tree->base);
	free(tree);
}

bool tree_is_pristine(int dir_fd, const char *name)
{
	struct stat status;

	return fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 && errno == ENOENT;
}

const struct rules *tree_rules(const struct tree *tree)
{
	return tree->rules;
}

void tree_set_hooks(struct tree *tree, const struct tree_hooks *hooks)
{
	tree->hooks = *hooks;
}

struct tree_quota *tree_quota(struct tree *tree)
{
	return &tree->quota;
}

uint64_t tree_usage(const struct tree *tree)
{
	return upper_usage(tree->upper);
}

int tree_statfs(struct tree *tree, struct statvfs *ret)
{
	uint64_t limit = tree->quota.limit, used = tree_usage(tree) + tree->quota.outside;

	if (fstatvfs(tree->upper->parent_fd, ret) < 0)
		return negative_errno();

	ret->f_namemax = NAME_SIZE_MAX;
	if (limit && ret->f_frsize) {
		uint64_t left = (used < limit ? limit - used : 0) / ret->f_frsize;

		ret->f_blocks = limit / ret->f_frsize;
		ret->f_bfree = ret->f_bavail = left < ret->f_bavail ? left : ret->f_bavail;
	}
	return 0;
}

void tree_end_operation(struct tree *tree)
{
	reads_finish(tree);
	tree_refresh_base(tree);
	content_remove(tree->upper, tree->finished_copy.content);
	tree->finished_copy.content = 0;
	upper_collect_garbage(tree->upper);
}

void tree_drop_caches(struct tree *tree, const struct node *node)
{
	handles_drop(tree, node);
	listings_drop(tree, node);
}

void tree_close(struct tree *tree)
{
	/* If this fails, the next upper_open() takes sizes and times from the content files. */
	upper_finish_writes(tree->upper);
	tree_drop_caches(tree, NULL);
	tree->upper->writable = false;
}

void version_clear(struct version *version)
{
	free(version->base_path);
	free(version->target);
	*version = (struct version){ 0 };
}

int version_of_base(const char *path, const struct stat *status, struct version *ret)
{
	char *base_path = strdup(path);
	if (!base_path)
		return -ENOMEM;

	*ret = (struct version){ status->st_mode, (uint64_t)status->st_size, status->st_mtim,
				 status->st_ctim, .base_path = base_path };
	return 0;
}

int version_of_info(const struct path_info *info, struct version *ret)
{
	const struct stat *status = &info->status;
	const struct inode *inode = info->inode;
	char *target = NULL;

	if (info->in_base && !S_ISDIR(status->st_mode)) {
		int r = version_of_base(info_base_path(info), &info->base, ret);
		if (r == 0)
			ret->mode = status->st_mode;
		return r;
	}
	if (inode && S_ISLNK(status->st_mode) && !(target = strdup(inode->record.target)))
		return -ENOMEM;

	*ret = (struct version){
		status->st_mode, (uint64_t)status->st_size,	    status->st_mtim,
		status->st_ctim, inode ? inode->record.content : 0, .target = target
	};
	if (inode_has(inode, INODE_LEFT_OUT))
		ret->content = CONTENT_LEFT_OUT;
	return 0;
}

int tree_find(struct tree *tree, enum tree_side side, const char *path, struct version *ret)
{
	_cleanup_info_ struct path_info info = { 0 };
	int r;

	tree_refresh_base(tree);
	if (side == TREE_BASE) {
		r = tree_base_stat(tree, path, &info.base);
		if (r == 0)
			return version_of_base(path, &info.base, ret);
	} else {
		r = info_stat_path(tree, path, &info);
		if (r == 0)
			return version_of_info(&info, ret);
	}

	if (r != -ENOENT)
		return r;
	*ret = (struct version){ 0 };
	return 0;
}

static int add_child_name(struct tree *tree, const struct path_info *info, void *names)
{
	(void)tree;
	return strv_add(names, path_basename(info->path.data));
}

int tree_list(struct tree *tree, enum tree_side side, const char *path, struct strv *out)
{
	_cleanup_info_ struct path_info info = { 0 };

	tree_refresh_base(tree);
	if (side == TREE_BASE)
		return tree_base_list(tree, path, out);

	int r = info_stat_path(tree, path, &info);
	if (r == 0 && S_ISDIR(info.status.st_mode))
		r = tree_each_child(tree, &info, add_child_name, out);
	return r == -ENOENT ? 0 : r;
}

static int blob_of_text(char *text, struct blob *ret)
{
	if (!text)
		return -ENOMEM;
	*ret = (struct blob){ .fd = -1, .data = text, .size = strlen(text) };
	return 0;
}

static int open_in_base(struct tree *tree, const struct version *version, struct blob *out)
{
	char *target = NULL;
	struct stat status;
	int r;

	tree_refresh_base(tree);
	if (!S_ISLNK(version->mode))
		r = tree_base_open(tree, version->base_path, out);
	else if ((r = tree->base->ops->read_link(tree->base, version->base_path, &target)) == 0)
		r = blob_of_text(target, out);
	if (r < 0 || !base_is_live(tree->base))
		return r;

	r = tree_base_stat(tree, version->base_path, &status);
	if (r == 0 && ((uint64_t)status.st_size != version->size ||
		       time_compare(status.st_mtim, version->mtime) != 0 ||
		       time_compare(status.st_ctim, version->ctime) != 0))
		return -ESTALE;
	return r;
}

int tree_open_version(struct tree *tree, const struct version *version, struct blob *ret)
{
	struct blob blob = BLOB_INIT;
	int r;

	if (!S_ISREG(version->mode) && !S_ISLNK(version->mode))
		return -EINVAL;
	if (version->tree)
		tree = version->tree;
	if (version->target)
		r = blob_of_text(strdup(version->target), &blob);
	else if (version->base_path)
		r = open_in_base(tree, version, &blob);
	else
		r = content_open_blob(tree->upper, version->content, O_RDONLY, &blob, NULL);

	if (r < 0)
		blob_clear(&blob);
	else
		*ret = blob;
	return r == -ENOENT || (r == -EINVAL && version->base_path) ? -ESTALE : r;
}

int tree_fork(struct tree *tree, const char *upper_path, struct sbx_error *err)
{
	/* Otherwise an apply of the origin would remove what the fork's renamed files borrow. */
	int r = base_is_live(tree->base) && tree->upper->writable ? tree_copy_moved(tree, err) : 0;

	return r < 0 ? r : upper_fork(tree->upper, upper_path, err);
}

int tree_sync(struct tree *tree, struct sbx_error *err)
{
	tree_release_paths(tree);

	int r = upper_sync(tree->upper);
	return r < 0 ? error_errno(err, r, "cannot write the workspace to the disk") : 0;
}
