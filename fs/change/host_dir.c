#include "fs/change/host_dir.h"

#include <string.h>

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"

int host_open_directory(struct directory_cursor *cursor, const char *path)
{
	int fd = directory_cursor_open(cursor, path, O_LOOKUP);

	return fd == -ELOOP || fd == -ENOTDIR ? -ENOENT : fd;
}

int host_open_parent(struct directory_cursor *cursor, const char *path)
{
	_cleanup_free_ char *parent = path_parent(path);

	return parent ? host_open_directory(cursor, parent) : -ENOMEM;
}

int host_list(struct directory_cursor *cursor, const char *path, struct strv *out)
{
	_cleanup_close_ int fd = host_open_parent(cursor, path);

	return fd < 0 ? fd : list_names_at(fd, path_basename(path), out);
}

static int content_at(struct directory_cursor *cursor, const char *path, struct content *out,
		      struct stat *status)
{
	const char *name = path_basename(path);
	char *target;
	int r = 0;

	*status = (struct stat){ 0 };
	_cleanup_close_ int dir_fd = host_open_parent(cursor, path);
	if (dir_fd < 0)
		return dir_fd == -ENOENT ? 0 : dir_fd;
	if (fstatat(dir_fd, name, status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : negative_errno();

	if (S_ISREG(status->st_mode))
		r = blob_open(dir_fd, name, O_RDONLY, &out->bytes, status);
	else if (S_ISLNK(status->st_mode) && (r = read_link_at(dir_fd, name, &target)) >= 0)
		content_take_bytes(out, target, strlen(target));
	out->mode = status->st_mode;
	/* -EINVAL means that something of another type replaced it after the fstatat(). */
	return r == -EINVAL ? -ESTALE : r;
}

int content_on_host(int root_fd, const char *path, struct content *out, struct stat *status)
{
	_cleanup_(directory_cursor_freep) struct directory_cursor *cursor =
		directory_cursor_new(root_fd);

	*status = (struct stat){ 0 };
	return cursor ? content_at(cursor, path, out, status) : -ENOMEM;
}

struct host_dir host_dir_init(int root_fd, struct directory_cursor *cursor)
{
	return (struct host_dir){ .root_fd = root_fd,
				  .cursor = cursor,
				  .folds_names = directory_may_ignore_case(root_fd) };
}

void host_dir_clear(struct host_dir *host)
{
	exact_names_clear(&host->name_cache);
}

/* 1 if whatever @path leads to has that very name, 0 if nothing has, or a negative errno. */
static int has_exact_name(struct host_dir *host, const char *path)
{
	int r = host->folds_names ? exact_names_check(&host->name_cache, host->root_fd, path) : 0;

	if (r == -ENOENT || r == -ENOTDIR || r == -ELOOP)
		return 0;
	return r < 0 ? r : 1;
}

int host_dir_stat(struct host_dir *host, const char *path, struct stat *ret)
{
	*ret = (struct stat){ 0 };

	int r = has_exact_name(host, path);
	if (r <= 0)
		return r;

	_cleanup_close_ int fd = r = host_open_parent(host->cursor, path);
	if (fd >= 0 && fstatat(fd, path_basename(path), ret, AT_SYMLINK_NOFOLLOW) < 0)
		r = negative_errno();
	return r >= 0 || r == -ENOENT ? 0 : r;
}

int host_dir_content(struct host_dir *host, const char *path, struct content *out,
		     struct stat *status)
{
	*status = (struct stat){ 0 };

	int r = has_exact_name(host, path);
	return r <= 0 ? r : content_at(host->cursor, path, out, status);
}
