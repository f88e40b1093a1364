/* Mounting without fusermount3, and giving a thread descriptors of its own, on Linux. */
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include "common/cure_linux.h"
#include "common/platform.h"
#include "common/text.h"
#include "fs/fuse/internal.h"

enum {
	UNSHARE_FIRST = 1 << 1, /* CLOSE_RANGE_UNSHARE */
};

const char host_mount_options[] = "subtype=sbx,auto_unmount,nosuid,nodev";

int mount_connection(const char *mount_point, bool checks_modes, struct sbx_error *err)
{
	_cleanup_close_ int fd = open("/dev/fuse", O_RDWR | O_CLOEXEC);
	if (fd < 0) {
		int r = negative_errno();
		return error_set(err, r, "cannot open /dev/fuse: %s; %s", errno_text(-r),
				 cure_fuse_device(r));
	}

	_cleanup_free_ char *options =
		text_format("fd=%d,rootmode=%o,user_id=%u,group_id=%u%s", fd, S_IFDIR, getuid(),
			    getgid(), checks_modes ? ",default_permissions" : "");
	if (!options)
		return error_oom(err);

	if (mount("sbx", mount_point, "fuse.sbx", MS_NOSUID | MS_NODEV | MS_NOATIME, options) == 0)
		return take_fd(&fd);

	int r = negative_errno();
	return error_set(err, r, "cannot mount the workspace: %s; `sbxctl doctor` names the cure",
			 errno_text(-r));
}

/* Direct system calls bypass whatever tracks descriptors for all threads, such as a sanitizer. */
int thread_unshare_fds(int kept_fd)
{
	if (syscall(SYS_close_range, kept_fd + 1, ~0U, UNSHARE_FIRST) < 0 ||
	    (kept_fd > 0 && syscall(SYS_close_range, 0, kept_fd - 1, 0) < 0))
		return negative_errno();
	return 0;
}
