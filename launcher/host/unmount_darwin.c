/* Unmounting, which on macOS the user who mounted may do. */
#include "launcher/host/unmount.h"

#include <sys/mount.h>

int host_unmount(const char *dir, struct sbx_error *err)
{
	if (unmount(dir, MNT_FORCE) < 0)
		return error_errno(err, negative_errno(), "cannot unmount '%s'", dir);
	return 0;
}
