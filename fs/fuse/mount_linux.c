/* Mounting without a helper, for a process that has a mount namespace of its own. */
#include <fcntl.h>
#include <sys/mount.h>

#include "common/cure_linux.h"
#include "common/platform.h"
#include "common/text.h"
#include "fs/fuse/session.h"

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
