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

static int note(int sandbox_dir_fd, const char *record, const char *dir, struct sbx_error *err)
{
	if (symlinkat(dir, sandbox_dir_fd, record) < 0)
		return error_errno(err, negative_errno(), "cannot note the mount at '%s'", dir);
	return 0;
}

int host_mount_note(int sandbox_dir_fd, const char *dir, struct sbx_error *err)
{
	return note(sandbox_dir_fd, SANDBOX_HOST_MOUNT, dir, err);
}

int user_mount_note(int sandbox_dir_fd, const char *dir, struct sbx_error *err)
{
	return note(sandbox_dir_fd, SANDBOX_USER_MOUNT, dir, err);
}

/* Leaves *@ret_dir alone if there is no such record. */
static int read_record(int sandbox_dir_fd, const char *record, char **ret_dir,
		       struct sbx_error *err)
{
	int r = read_link_at(sandbox_dir_fd, record, ret_dir);

	if (r < 0 && r != -ENOENT)
		return error_errno(err, r, "cannot tell where the workspace is mounted");
	return 0;
}

static bool is_held(int sandbox_dir_fd, enum sandbox_lock lock)
{
	_cleanup_close_ int locks = sandbox_open_locks_at(sandbox_dir_fd);

	return locks >= 0 && lock_is_held(locks, lock) > 0;
}

int user_mount_find(int sandbox_dir_fd, char **ret_dir, bool *ret_read_only, struct sbx_error *err)
{
	*ret_dir = NULL;
	if (!is_held(sandbox_dir_fd, SANDBOX_LOCK_MOUNTER))
		return 0;
	if (ret_read_only)
		*ret_read_only = is_held(sandbox_dir_fd, SANDBOX_LOCK_MOUNTER_READ_ONLY);
	return read_record(sandbox_dir_fd, SANDBOX_USER_MOUNT, ret_dir, err);
}

/* statvfs() always reaches the server. If that is ending, the call waits until it has ended. */
static bool is_dead_mount(const char *dir)
{
	struct statvfs status;

	return statvfs(dir, &status) < 0 &&
	       (errno == ENOTCONN || errno == ECONNABORTED || errno == ENXIO);
}

/* fusermount3 unmounts by path, so a late one would take down the next mount there. */
static void wait_for_unmounter(int sandbox_dir_fd, enum sandbox_lock lock)
{
	uint64_t deadline = monotonic_ms() + MAX_UNMOUNTER_WAIT_MS;

	while (is_held(sandbox_dir_fd, lock) && monotonic_ms() < deadline)
		sleep_ms(1);
}

int unmount_if_dead(const char *dir, struct sbx_error *err)
{
	int r = is_dead_mount(dir) ? host_unmount(dir, err) : 0;

	/* A fusermount3 that closed its inherited lock may still unmount before we do. */
	if (r < 0 && is_dead_mount(dir))
		return r;

	sbx_error_clear(err);
	return 0;
}

static int remove_if_dead(int sandbox_dir_fd, const char *record, const char *dir,
			  struct sbx_error *err)
{
	int r = unmount_if_dead(dir, err);

	if (r >= 0)
		unlinkat(sandbox_dir_fd, record, 0);
	return r;
}

int user_mount_remove(int sandbox_dir_fd, struct sbx_error *err)
{
	_cleanup_free_ char *dir = NULL;

	int r = read_record(sandbox_dir_fd, SANDBOX_USER_MOUNT, &dir, err);
	if (r < 0 || !dir)
		return r;

	wait_for_unmounter(sandbox_dir_fd, SANDBOX_LOCK_MOUNTER_UNMOUNT);
	/* A mounter that is suspended or stuck would not answer whether its mount is dead. */
	if (is_held(sandbox_dir_fd, SANDBOX_LOCK_MOUNTER))
		host_unmount(dir, NULL);
	return remove_if_dead(sandbox_dir_fd, SANDBOX_USER_MOUNT, dir, err);
}

int host_mount_remove(int sandbox_dir_fd, struct sbx_error *err)
{
	_cleanup_free_ char *dir = NULL;

	int r = user_mount_remove(sandbox_dir_fd, err);
	if (r >= 0)
		r = read_record(sandbox_dir_fd, SANDBOX_HOST_MOUNT, &dir, err);
	if (r < 0 || !dir)
		return r;

	wait_for_unmounter(sandbox_dir_fd, SANDBOX_LOCK_UNMOUNT);
	return remove_if_dead(sandbox_dir_fd, SANDBOX_HOST_MOUNT, dir, err);
}
