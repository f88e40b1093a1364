/*
 * There are two ways. The control file is its mounter's, but not every machine mounts it. A forced
 * unmount needs the mount to be in our namespace, and on older kernels needs root.
 */
#include "launcher/helpers/supervisor/abort.h"

#include <sys/mount.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/platform.h"
#include "common/text.h"

/* The descriptor keeps the number from going to another connection meanwhile. */
static int abort_by_control_file(int root_fd)
{
	struct statx status;

	if (statx(root_fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status) < 0)
		return negative_errno();

	_cleanup_free_ char *path =
		text_format("/sys/fs/fuse/connections/%u/abort", status.stx_dev_minor);
	if (!path)
		return -ENOMEM;

	_cleanup_close_ int fd = open(path, O_WRONLY | O_CLOEXEC);
	return fd < 0 ? negative_errno() : write_all(fd, "1", 1);
}

void workspace_abort(int root_fd)
{
	_cleanup_free_ char *path = NULL;

	/* The unmount then finds the mount busy, but has aborted it first. */
	if (abort_by_control_file(root_fd) < 0 && path_through_fd(root_fd, "", &path) == 0)
		umount2(path, MNT_FORCE);
}
