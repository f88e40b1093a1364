/*
 * A file system that repeats each request on the keeper's mount, which applies the rules.
 *
 * Commands change the workspace meanwhile, so nothing is cached, and any name may have become a
 * symlink since the kernel looked it up. A parent is therefore opened without following any, and
 * the last component goes only to calls that do not follow it.
 */
#include <dirent.h>
#include <fcntl.h>
#include <string.h>

#include "common/dot_git.h"
#include "common/file.h"
#include "common/platform.h"
#include "common/walk.h"
#include "launcher/helpers/mounter/mounter.h"

static const struct forwarding *current(void)
{
	return fuse_get_context()->private_data;
}

static int outcome(ssize_t result)
{
	return result < 0 ? negative_errno() : (int)result;
}

/* Returns the directory that holds @path, which is NULL for a file that has been removed. */
static int open_parent(const char *path, const char **ret_name)
{
	if (!path || (current()->read_only && path_has_dot_git(path + 1)))
		return -ENOENT;

	const char *slash = strrchr(path, '/');
	_cleanup_free_ char *parent = strndup(path + 1, slash > path ? slash - path - 1 : 0);
	if (!parent)
		return -ENOMEM;

	*ret_name = slash[1] ? slash + 1 : ".";
	return open_beneath(current()->root_fd, parent, O_LOOKUP);
}

/* O_NONBLOCK, because a command may have put a FIFO there. */
static int open_path(const char *path, int flags, mode_t mode)
{
	const char *name = NULL;
	struct stat status;

	_cleanup_close_ int dir = open_parent(path, &name);
	if (dir < 0)
		return dir;

	_cleanup_close_ int fd =
		openat(dir, name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, mode);
	if (fd < 0 || fstat(fd, &status) < 0)
		return negative_errno();
	return S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) ? take_fd(&fd) : -ENXIO;
}

int forward_open_readable(const char *path)
{
	return open_path(path, O_RDONLY, 0);
}

static void *on_init(struct fuse_conn_info *connection, struct fuse_config *config)
{
	(void)connection;
	config->entry_timeout = config->attr_timeout = config->negative_timeout = 0;
	config->use_ino = 1;
	/* Or libfuse renames an open file to .fuse_hidden, which would be a change. */
	config->hard_remove = 1;
	return fuse_get_context()->private_data;
}

static int on_getattr(const char *path, struct stat *status, struct fuse_file_info *file)
{
	const char *name = NULL;

	if (file)
		return outcome(fstat((int)file->fh, status));

	_cleanup_close_ int dir = open_parent(path, &name);
	return dir < 0 ? dir : outcome(fstatat(dir, name, status, AT_SYMLINK_NOFOLLOW));
}

static int on_access(const char *path, int mode)
{
	const char *name = NULL;
	_cleanup_close_ int dir = open_parent(path, &name);

	return dir < 0 ? dir : outcome(faccessat(dir, name, mode, AT_SYMLINK_NOFOLLOW));
}

static int on_readlink(const char *path, char *target, size_t size)
{
	const char *name = NULL;
	_cleanup_close_ int dir = open_parent(path, &name);

	int length = dir < 0 ? dir : outcome(readlinkat(dir, name, target, size - 1));
	if (length < 0)
		return length;
	target[length] = '\0';
	return 0;
}

static int on_mknod(const char *path, mode_t mode, dev_t device)
{
	const char *name = NULL;
	_cleanup_close_ int dir = open_parent(path, &name);

	return dir < 0 ? dir : outcome(mknodat(dir, name, mode, device));
}

static int on_mkdir(const char *path, mode_t mode)
{
	const char *name = NULL;
	_cleanup_close_ int dir = open_parent(path, &name);

	return dir < 0 ? dir : outcome(mkdirat(dir, name, mode));
}

static int on_symlink(const char *target, const char *path)
{
	const char *name = NULL;
	_cleanup_close_ int dir = open_parent(path, &name);

	return dir < 0 ? dir : outcome(symlinkat(target, dir, name));
}

static int on_unlink(const char *path)
{
	const char *name = NULL;
	_cleanup_close_ int dir = open_parent(path, &name);

	return dir < 0 ? dir : outcome(unlinkat(dir, name, 0));
}

static int on_rmdir(const char *path)
{
	const char *name = NULL;
	_cleanup_close_ int dir = open_parent(path, &name);

	return dir < 0 ? dir : outcome(unlinkat(dir, name, AT_REMOVEDIR));
}

static int on_rename(const char *from, const char *to, unsigned flags)
{
	const char *from_name = NULL, *to_name = NULL;
	_cleanup_close_ int from_dir = open_parent(from, &from_name);
	_cleanup_close_ int to_dir = from_dir < 0 ? from_dir : open_parent(to, &to_name);

	return to_dir < 0 ? to_dir : mounter_rename(from_dir, from_name, to_dir, to_name, flags);
}

static int on_link(const char *from, const char *to)
{
	const char *from_name = NULL, *to_name = NULL;
	_cleanup_close_ int from_dir = open_parent(from, &from_name);
	_cleanup_close_ int to_dir = from_dir < 0 ? from_dir : open_parent(to, &to_name);

	return to_dir < 0 ? to_dir : outcome(linkat(from_dir, from_name, to_dir, to_name, 0));
}

static int on_chmod(const char *path, mode_t mode, struct fuse_file_info *file)
{
	const char *name = NULL;

	if (file)
		return outcome(fchmod((int)file->fh, mode));

	_cleanup_close_ int dir = open_parent(path, &name);
	return dir < 0 ? dir : outcome(fchmodat(dir, name, mode, AT_SYMLINK_NOFOLLOW));
}

static int on_chown(const char *path, uid_t user, gid_t group, struct fuse_file_info *file)
{
	const char *name = NULL;

	if (file)
		return outcome(fchown((int)file->fh, user, group));

	_cleanup_close_ int dir = open_parent(path, &name);
	return dir < 0 ? dir : outcome(fchownat(dir, name, user, group, AT_SYMLINK_NOFOLLOW));
}

static int on_utimens(const char *path, const struct timespec times[2], struct fuse_file_info *file)
{
	const char *name = NULL;

	if (file)
		return outcome(futimens((int)file->fh, times));

	_cleanup_close_ int dir = open_parent(path, &name);
	return dir < 0 ? dir : outcome(utimensat(dir, name, times, AT_SYMLINK_NOFOLLOW));
}

static int on_truncate(const char *path, off_t size, struct fuse_file_info *file)
{
	if (file)
		return outcome(ftruncate((int)file->fh, size));

	_cleanup_close_ int fd = open_path(path, O_WRONLY, 0);
	return fd < 0 ? fd : outcome(ftruncate(fd, size));
}

static int on_create(const char *path, mode_t mode, struct fuse_file_info *file)
{
	int passed = O_ACCMODE | O_APPEND | O_CREAT | O_EXCL | O_TRUNC;

	int fd = open_path(path, file->flags & passed, mode);
	if (fd < 0)
		return fd;
	file->fh = (uint64_t)fd;
	return 0;
}

static int on_open(const char *path, struct fuse_file_info *file)
{
	return on_create(path, 0, file);
}

static int on_read(const char *path, char *data, size_t size, off_t offset,
		   struct fuse_file_info *file)
{
	(void)path;
	return outcome(pread((int)file->fh, data, size, offset));
}

static int on_write(const char *path, const char *data, size_t size, off_t offset,
		    struct fuse_file_info *file)
{
	(void)path;
	return outcome(pwrite((int)file->fh, data, size, offset));
}

static int on_fsync(const char *path, int data_only, struct fuse_file_info *file)
{
	(void)path, (void)data_only;
	return outcome(fsync((int)file->fh));
}

static int on_release(const char *path, struct fuse_file_info *file)
{
	(void)path;
	return outcome(close((int)file->fh));
}

static int on_fsyncdir(const char *path, int data_only, struct fuse_file_info *file)
{
	_cleanup_close_ int fd = forward_open_readable(path);

	(void)data_only, (void)file;
	return fd < 0 ? fd : outcome(fsync(fd));
}

/* Gives the whole listing at once, which libfuse keeps for as long as the directory is open. */
static int on_readdir(const char *path, void *listing, fuse_fill_dir_t add, off_t offset,
		      struct fuse_file_info *file, enum fuse_readdir_flags flags)
{
	_cleanup_close_ int fd = forward_open_readable(path);
	const struct dirent *entry;

	(void)offset, (void)file, (void)flags;
	if (fd < 0)
		return fd;

	DIR *dir = fdopendir(fd);
	if (!dir)
		return negative_errno();
	take_fd(&fd);

	for (errno = 0; (entry = readdir(dir)); errno = 0) {
		const struct stat status = { .st_ino = entry->d_ino,
					     .st_mode = DTTOIF(entry->d_type) };

		if (!current()->read_only || !name_is_dot_git(entry->d_name, strlen(entry->d_name)))
			add(listing, entry->d_name, &status, 0, 0);
	}

	int r = -errno;
	closedir(dir);
	return r;
}

static int on_statfs(const char *path, struct statvfs *status)
{
	(void)path;
	return outcome(fstatvfs(current()->root_fd, status));
}

const struct fuse_operations forward_operations = {
	.init = on_init,
	.getattr = on_getattr,
	.access = on_access,
	.readlink = on_readlink,
	.mknod = on_mknod,
	.mkdir = on_mkdir,
	.symlink = on_symlink,
	.unlink = on_unlink,
	.rmdir = on_rmdir,
	.rename = on_rename,
	.link = on_link,
	.chmod = on_chmod,
	.chown = on_chown,
	.utimens = on_utimens,
	.truncate = on_truncate,
	.create = on_create,
	.open = on_open,
	.read = on_read,
	.write = on_write,
	.fsync = on_fsync,
	.release = on_release,
	.fsyncdir = on_fsyncdir,
	.readdir = on_readdir,
	.statfs = on_statfs,
};
