#include "fs/change/content.h"

#include <string.h>

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/walk.h"

int content_of_version(struct tree *tree, const struct version *version, struct content *out)
{
	if (!mode_is_file(version->mode))
		return 0;
	out->mode = version->mode;
	return tree_open_version(tree, version, &out->bytes);
}

int content_in_tree(struct tree *tree, enum tree_side side, const char *path, struct content *out)
{
	_cleanup_(version_clear) struct version version = { 0 };

	int r = tree_find(tree, side, path, &version);
	return r < 0 ? r : content_of_version(tree, &version, out);
}

static void take_target(struct content *content, char *target)
{
	content->bytes.data = target;
	content->bytes.size = strlen(target);
}

int content_in_base(struct base *base, const char *path, struct content *out)
{
	struct stat status;
	char *target;

	int r = base->ops->stat(base, path, &status);
	if (r < 0 || !mode_is_file(status.st_mode))
		return r == -ENOENT ? 0 : r;

	out->mode = status.st_mode;
	if (S_ISREG(out->mode))
		return base->ops->open(base, path, &out->bytes);

	r = base->ops->read_link(base, path, &target);
	if (r >= 0)
		take_target(out, target);
	return r;
}

int host_open_parent(int root_fd, const char *path)
{
	_cleanup_free_ char *parent = path_dirname(path);
	if (!parent)
		return -ENOMEM;

	int fd = open_beneath(root_fd, parent, O_LOOKUP);
	return fd == -ELOOP || fd == -ENOTDIR ? -ENOENT : fd;
}

int host_list(int root_fd, const char *path, struct strv *out)
{
	_cleanup_close_ int fd = host_open_parent(root_fd, path);

	return fd < 0 ? fd : list_names_at(fd, path_basename(path), out);
}

/* Whatever has taken the file's place since it was seen is neither followed nor waited for. */
static int open_regular(int dir_fd, const char *name, struct blob *out, struct stat *status)
{
	out->fd = openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (out->fd < 0 || fstat(out->fd, status) < 0)
		return negative_errno();
	out->size = (uint64_t)status->st_size;
	return S_ISREG(status->st_mode) ? 0 : -ESTALE;
}

int content_on_host(int root_fd, const char *path, struct content *out, struct stat *status)
{
	const char *name = path_basename(path);
	char *target;
	int r = 0;

	*status = (struct stat){ 0 };
	_cleanup_close_ int dir_fd = host_open_parent(root_fd, path);
	if (dir_fd < 0)
		return dir_fd == -ENOENT ? 0 : dir_fd;
	if (fstatat(dir_fd, name, status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : negative_errno();

	if (S_ISREG(status->st_mode))
		r = open_regular(dir_fd, name, &out->bytes, status);
	else if (S_ISLNK(status->st_mode) && (r = read_link_at(dir_fd, name, &target)) >= 0)
		take_target(out, target);
	out->mode = status->st_mode;
	return r;
}

int content_same(const struct content *a, const struct content *b)
{
	if (mode_essence(a->mode) != mode_essence(b->mode))
		return 0;
	return mode_is_file(a->mode) ? blob_equal(&a->bytes, &b->bytes) : 1;
}

int content_load(struct content *content, struct file_version *ret)
{
	struct blob *bytes = &content->bytes;

	if (bytes->size > CONTENT_LOAD_LIMIT)
		return -E2BIG;
	if (bytes->fd >= 0) {
		_cleanup_buffer_ struct buffer all = { 0 };

		int r = blob_read_all(bytes, CONTENT_LOAD_LIMIT, &all);
		if (r < 0)
			return r;
		blob_clear(bytes);
		*bytes = (struct blob){ .fd = -1, .data = TAKE_PTR(all.data), .size = all.size };
	}
	*ret = (struct file_version){ content->mode, bytes->data, (size_t)bytes->size };
	return 0;
}

void content_clear(struct content *content)
{
	blob_clear(&content->bytes);
	*content = (struct content)CONTENT_INIT;
}
