/* Recording a mount on the host, and unmounting it once it is dead. */
#include "launcher/state/host_mount.h"

#include <sys/statvfs.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/lock.h"
#include "launcher/host/unmount.h"
#include "launcher/state/sandbox.h"

enum {
	MAX_UNMOUNTER_WAIT_MS = 2000,
};

int host_mount_note(int sandbox_dir_fd, const char *dir, struct sbx_error *err)
{
	if (symlinkat(dir, sandbox_dir_fd, SANDBOX_HOST_MOUNT) < 0)
		return error_errno(err, negative_errno(), "cannot note the mount at '%s'", dir);
	return 0;
}

/* statvfs() always reaches the keeper. If that is ending, the call waits until it has ended. */
static bool is_dead_mount(const char *dir)
{
	struct statvfs status;

	return statvfs(dir, &status) < 0 &&
	       (errno == ENOTCONN || errno == ECONNABORTED || errno == ENXIO);
}

/* fusermount3 unmounts by path, so a late one would take down the next mount there. */
static void wait_for_unmounter(int sandbox_dir_fd)
{
	_cleanup_close_ int locks = sandbox_open_locks_at(sandbox_dir_fd);
	uint64_t deadline = monotonic_ms() + MAX_UNMOUNTER_WAIT_MS;

	while (locks >= 0 && lock_is_held(locks, SANDBOX_LOCK_UNMOUNT) > 0 &&
	       monotonic_ms() < deadline)
		sleep_ms(1);
}

int host_mount_remove(int sandbox_dir_fd, struct sbx_error *err)
{
	_cleanup_free_ char *dir = NULL;

	int r = read_link_at(sandbox_dir_fd, SANDBOX_HOST_MOUNT, &dir);
	if (r == -ENOENT)
		return 0;
	if (r < 0)
		return error_errno(err, r, "cannot tell where the workspace is mounted");

	wait_for_unmounter(sandbox_dir_fd);
	/* A fusermount3 that closed its inherited lock may still unmount before we do. */
	if (is_dead_mount(dir) && (r = host_unmount(dir, err)) < 0 && is_dead_mount(dir))
		return r;

	sbx_error_clear(err);
	unlinkat(sandbox_dir_fd, SANDBOX_HOST_MOUNT, 0);
	return 0;
}
