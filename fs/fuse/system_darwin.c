/* macOS has no mount namespaces, so every mount is one that the host sees, made by macFUSE. */
#include <libproc.h>
#include <stdio.h>
#include <sys/mount.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/platform.h"
#include "common/text.h"
#include "fs/fuse/internal.h"

enum {
	MOUNT_WAIT_MS = 10000,
	MOUNT_POLL_MS = 5,
};

const char host_mount_options[] = "volname=sbx,nobrowse,noappledouble,nosuid,nodev";

int mount_connection(const char *mount_point, bool checks_modes, struct sbx_error *err)
{
	(void)mount_point, (void)checks_modes;
	return error_set(err, -ENOSYS, "macOS has no private mounts");
}

/* A thread on macOS cannot have descriptors of its own. */
int thread_unshare_fds(int kept_fd)
{
	(void)kept_fd;
	return -ENOSYS;
}

/* libfuse's answer will do. */
void connection_accept(int fd, const char *request, size_t size)
{
	(void)fd, (void)request, (void)size;
}

/* libfuse returns before macFUSE has mounted, and until then the path is the bare directory. */
int mount_open_root(const char *mount_point)
{
	for (uint64_t deadline = monotonic_ms() + MOUNT_WAIT_MS;; sleep_ms(MOUNT_POLL_MS)) {
		_cleanup_close_ int fd = open(mount_point, O_LOOKUP | O_CLOEXEC);
		struct statfs status;

		if (fd >= 0 && fstatfs(fd, &status) == 0 && streq(status.f_mntfromname, "sbx"))
			return take_fd(&fd);
		if (monotonic_ms() >= deadline)
			return -ETIMEDOUT;
	}
}

int xattr_errno(int r)
{
	return r == -ENODATA ? ENOATTR : r == -EOPNOTSUPP ? ENOTSUP : -r;
}

int mount_start_write_back(int root_fd)
{
	return fsync_volume_np(root_fd, SYNC_VOLUME_WAIT) == 0 ? 0 : -EIO;
}

int mount_ping(int root_fd)
{
	struct statvfs status;

	return fstatvfs(root_fd, &status) < 0 ? negative_errno() : 0;
}

void program_name(pid_t pid, char *out, size_t size)
{
	struct proc_bsdshortinfo info;

	if (proc_pidinfo(pid, PROC_PIDT_SHORTBSDINFO, 0, &info, sizeof(info)) == sizeof(info))
		snprintf(out, size, "%.*s", (int)sizeof(info.pbsi_comm), info.pbsi_comm);
}
