/* Mounting without a helper, for a process that has a mount namespace of its own. */
#include <fcntl.h>
#include <sys/mount.h>

#include "common/platform.h"
#include "common/text.h"
#include "fs/fuse/session.h"

const char host_mount_options[] = "subtype=sbx,auto_unmount,nosuid,nodev";

static int explain_device(int r, struct sbx_error *err)
{
	if (r == -ENOENT || r == -ENODEV || r == -ENXIO)
		return error_set(
			err, r,
			"there is no /dev/fuse; run `modprobe fuse`, or start the container "
			"with --device /dev/fuse");
	if (r == -EACCES || r == -EPERM)
		return error_set(
			err, r,
			"this user may not open /dev/fuse; as root, run `chmod 666 /dev/fuse`");
	return error_errno(err, r, "cannot open /dev/fuse");
}

int mount_connection(const char *mount_point, bool checks_modes, struct sbx_error *err)
{
	_cleanup_close_ int fd = open("/dev/fuse", O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return explain_device(negative_errno(), err);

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
