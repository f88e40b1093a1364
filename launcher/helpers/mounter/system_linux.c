/* Extended attributes, fallocate, rename flags and confinement on Linux. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/xattr.h>

#include "common/file.h"
#include "common/text.h"
#include "fs/layer/xattrs.h"
#include "launcher/helpers/mounter/mounter.h"
#include "launcher/host/confine/filter.h"
#include "launcher/host/confine/landlock.h"

const char mounter_options[] = "subtype=sbx";

/*
 * A workspace has only attributes with XATTR_PREFIX. Any other is refused without opening the file,
 * since the kernel asks for security.capability before each write.
 */
static int open_for_xattr(const char *path, const char *name)
{
	return text_after(name, XATTR_PREFIX) ? forward_open_readable(path) : -EOPNOTSUPP;
}

static int on_getxattr(const char *path, const char *name, char *value, size_t size)
{
	_cleanup_close_ int fd = open_for_xattr(path, name);
	if (fd < 0)
		return fd == -EOPNOTSUPP ? -ENODATA : fd;

	ssize_t length = fgetxattr(fd, name, value, size);
	return length < 0 ? negative_errno() : (int)length;
}

static int on_setxattr(const char *path, const char *name, const char *value, size_t size,
		       int flags)
{
	_cleanup_close_ int fd = open_for_xattr(path, name);

	return fd < 0 ? fd : fsetxattr(fd, name, value, size, flags) < 0 ? negative_errno() : 0;
}

static int on_removexattr(const char *path, const char *name)
{
	_cleanup_close_ int fd = open_for_xattr(path, name);

	return fd < 0 ? fd : fremovexattr(fd, name) < 0 ? negative_errno() : 0;
}

static int on_listxattr(const char *path, char *names, size_t size)
{
	_cleanup_close_ int fd = forward_open_readable(path);
	if (fd < 0)
		return fd == -ELOOP || fd == -ENXIO ? 0 : fd;

	ssize_t length = flistxattr(fd, names, size);
	return length < 0 ? negative_errno() : (int)length;
}

static int on_fallocate(const char *path, int mode, off_t offset, off_t size,
			struct fuse_file_info *file)
{
	(void)path;
	return fallocate((int)file->fh, mode, offset, size) < 0 ? negative_errno() : 0;
}

void mounter_add_system_operations(struct fuse_operations *operations)
{
	operations->getxattr = on_getxattr;
	operations->setxattr = on_setxattr;
	operations->removexattr = on_removexattr;
	operations->listxattr = on_listxattr;
	operations->fallocate = on_fallocate;
}

int mounter_rename(int from_fd, const char *from, int to_fd, const char *to, unsigned flags)
{
	return renameat2(from_fd, from, to_fd, to, flags) < 0 ? negative_errno() : 0;
}

/* Without capabilities, root too is held to the modes that the keeper shows. */
int mounter_confine(const struct forwarding *forwarding)
{
	_cleanup_(landlock_clear) struct landlock ruleset = { .fd = -1 };
	_cleanup_free_ char *root = text_format("/proc/self/fd/%d", forwarding->root_fd);
	const struct landlock_limits limits = {
		LANDLOCK_FS_ALL,
		LANDLOCK_TCP_ALL,
		LANDLOCK_SCOPE_ABSTRACT_SOCKETS | LANDLOCK_SCOPE_SIGNALS,
	};
	int no_listener;

	int r = root ? capabilities_drop(0) : -ENOMEM;
	if (r == 0)
		r = landlock_begin(&ruleset, limits);
	if (r == 0)
		r = landlock_allow(&ruleset, root,
				   forwarding->read_only ? LANDLOCK_FS_READ : LANDLOCK_FS_ALL);
	if (r == 0)
		r = landlock_enforce(&ruleset);
	return r < 0 ? r : filter_load(FILTER_MOUNTER, &no_listener);
}
