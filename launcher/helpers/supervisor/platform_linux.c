/* Calls that only Linux has: peeking at a pipe, and aborting a FUSE connection. */
#include <sys/mount.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/helpers/supervisor/supervisor.h"

ssize_t pipe_peek(int from, int to, size_t size)
{
	ssize_t n = tee(from, to, size, SPLICE_F_NONBLOCK);

	return n < 0 ? negative_errno() : n;
}

int pipe_resize(int fd, size_t size)
{
	return fcntl(fd, F_SETPIPE_SZ, (int)size) < 0 ? negative_errno() : 0;
}

/* While @root_fd is open, its device number cannot pass to another connection. */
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

/*
 * The control file works for whoever made the mount, but not every machine has it. A forced unmount
 * needs the mount to be in our namespace, and on older kernels needs root.
 */
void workspace_abort(int root_fd)
{
	_cleanup_free_ char *path = NULL;

	/* The unmount fails because the mount is busy, but aborts the connection first. */
	if (abort_by_control_file(root_fd) < 0 && path_through_fd(root_fd, "", &path) == 0)
		umount2(path, MNT_FORCE);
}
