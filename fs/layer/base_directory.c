/*
 * A host directory as a base. Every access stays below the root and follows no symlink, and nothing
 * is ever opened for writing.
 */
#include <string.h>

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/walk.h"
#include "fs/layer/base.h"
#include "fs/layer/directory_cursor.h"
#include "fs/layer/exact_names.h"
#include "fs/layer/xattrs.h"

enum {
	/* A prime, and small enough to keep numbers below BASE_INO_LIMIT. */
	DEVICE_TAG_COUNT = 65521,
};

struct directory {
	struct base base;
	int root_fd;
	struct directory_cursor *cursor;
	dev_t device;	 /* the root's */
	char *last_path; /* the directory last used, or NULL */
	int last_fd;	 /* its descriptor, or the error from opening it */
	bool last_minds_case;
	enum name_probe last_probe; /* of the last name in it */
	bool root_may_ignore_case;
	bool root_probed_again;
	struct name_cache name_cache;
};

static int as_missing(int r)
{
	return r == -ENOTDIR || r == -ELOOP ? -ENOENT : r;
}

static void directory_refresh(struct base *base)
{
	struct directory *directory = (struct directory *)base;

	closep(&directory->last_fd);
	free(TAKE_PTR(directory->last_path));
	directory->last_minds_case = false;
}

static int open_parent(struct base *base, const char *path, const char **ret_name)
{
	struct directory *directory = (struct directory *)base;
	const char *name = path_basename(path);

	*ret_name = *name ? name : ".";
	if (name == path) {
		if (directory->last_path)
			directory_refresh(base);
		return directory->root_fd;
	}

	size_t size = (size_t)(name - path) - 1;
	const char *last = directory->last_path;
	if (last && strncmp(last, path, size) == 0 && last[size] == '\0')
		return directory->last_fd;

	char *parent = strndup(path, size);
	if (!parent)
		return -ENOMEM;

	const char *below = last && directory->last_fd >= 0 ? path_below(parent, last) : NULL;
	int fd = below ? open_beneath(directory->last_fd, below, O_LOOKUP)
		       : directory_cursor_open(directory->cursor, parent, O_LOOKUP);

	directory_refresh(base);
	directory->last_path = parent;
	directory->last_fd = as_missing(fd);
	return directory->last_fd;
}

/*
 * A borrowed descriptor of the directory that holds @path. Any directory may ignore case. The mount
 * looks up one name after the other, so each parent is checked in its turn.
 */
static int parent_of(struct base *base, const char *path, const char **ret_name)
{
	struct directory *directory = (struct directory *)base;

	int fd = open_parent(base, path, ret_name);
	directory->last_probe = NAME_MAY_FOLD;
	if (fd < 0 || !*path || directory->last_minds_case)
		return fd;
	/* A root that was empty could not be probed. Now it has a directory in it. */
	if (directory->root_may_ignore_case && *ret_name != path && !directory->root_probed_again) {
		directory->root_may_ignore_case = directory_may_ignore_case(directory->root_fd);
		directory->root_probed_again = true;
	}
	if (!directory->root_may_ignore_case)
		directory->last_probe = name_probe_case(fd, *ret_name);
	if (directory->last_probe != NAME_MAY_FOLD)
		return fd;

	int r = directory->root_may_ignore_case
			? exact_names_check(&directory->name_cache, directory->root_fd, path)
			: exact_names_check(&directory->name_cache, fd, *ret_name);
	return r < 0 ? as_missing(r) : fd;
}

static int directory_stat(struct base *base, const char *path, struct stat *ret)
{
	struct directory *directory = (struct directory *)base;
	const char *name;

	int dir_fd = parent_of(base, path, &name);
	if (dir_fd < 0)
		return dir_fd;
	if (fstatat(dir_fd, name, ret, AT_SYMLINK_NOFOLLOW) < 0)
		return negative_errno();
	if (directory->last_probe == NAME_OTHER_CASE_MISSING)
		directory->last_minds_case = true;

	/*
	 * The workspace is one device, so the number must tell a mount or subvolume from the
	 * others. The low 32 bits stay, since git's index has them.
	 */
	if (ret->st_dev != directory->device)
		ret->st_ino ^= (1 + (uint64_t)ret->st_dev % DEVICE_TAG_COUNT) << 32;
	return 0;
}

static int directory_open_directory(struct base *base, const char *path)
{
	const char *name;

	int dir_fd = parent_of(base, path, &name);
	if (dir_fd < 0)
		return dir_fd;

	int fd = openat(dir_fd, name, O_LOOKUP | O_NOFOLLOW | O_CLOEXEC);
	return fd < 0 ? as_missing(negative_errno()) : fd;
}

static int directory_list(struct base *base, const char *path, struct strv *out)
{
	const char *name;

	int dir_fd = parent_of(base, path, &name);
	return dir_fd < 0 ? dir_fd : as_missing(list_names_at(dir_fd, name, out));
}

static int directory_open(struct base *base, const char *path, struct blob *ret)
{
	const char *name;

	int dir_fd = parent_of(base, path, &name);
	int r = dir_fd < 0 ? dir_fd : blob_open(dir_fd, name, O_RDONLY, ret, NULL);
	return r == -EINVAL ? -ENOENT : as_missing(r);
}

static int directory_read_link(struct base *base, const char *path, char **ret)
{
	const char *name;

	int dir_fd = parent_of(base, path, &name);
	return dir_fd < 0 ? dir_fd : read_link_at(dir_fd, name, ret);
}

static int directory_read_xattrs(struct base *base, const char *path, struct buffer *out)
{
	const char *name;

	int dir_fd = parent_of(base, path, &name);
	if (dir_fd < 0)
		return dir_fd;

	_cleanup_close_ int fd =
		openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0)
		return errno == EACCES ? 0 : as_missing(negative_errno());
	return xattrs_read(fd, out);
}

static void directory_free(struct base *base)
{
	struct directory *directory = (struct directory *)base;

	directory_refresh(base);
	exact_names_clear(&directory->name_cache);
	directory_cursor_free(directory->cursor);
	close(directory->root_fd);
	free(directory);
}

static const struct base_ops directory_ops = {
	.stat = directory_stat,
	.list = directory_list,
	.open = directory_open,
	.read_link = directory_read_link,
	.read_xattrs = directory_read_xattrs,
	.free = directory_free,
	.open_directory = directory_open_directory,
	.refresh = directory_refresh,
};

int base_open_directory(const char *path, struct base **ret, struct sbx_error *err)
{
	struct stat status;

	_cleanup_close_ int fd = open(path, O_LOOKUP | O_CLOEXEC);
	if (fd < 0 && errno == ENOENT)
		return error_set(err, -ENOENT,
				 "the base '%s' is gone; put it back, or destroy the sandbox",
				 path);
	if (fd < 0 || fstat(fd, &status) < 0)
		return error_errno(err, -errno, "cannot open the base '%s'", path);

	_cleanup_(directory_cursor_freep) struct directory_cursor *cursor =
		directory_cursor_new(fd);
	struct directory *directory = cursor ? malloc(sizeof(*directory)) : NULL;
	if (!directory)
		return error_oom(err);

	*directory = (struct directory){
		{ &directory_ops }, take_fd(&fd), TAKE_PTR(cursor), status.st_dev, .last_fd = -1
	};
	directory->root_may_ignore_case = directory_may_ignore_case(directory->root_fd);
	*ret = &directory->base;
	return 0;
}
