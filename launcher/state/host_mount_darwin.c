#include "launcher/state/host_mount.h"

#include <sys/mount.h>

int host_mount_detach(const char *dir, struct sbx_error *err)
{
	if (unmount(dir, MNT_FORCE) < 0)
		return error_errno(err, negative_errno(), "cannot unmount '%s'", dir);
	return 0;
}
