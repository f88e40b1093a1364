#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "launcher/state/base_identity.h"

uint64_t birth_time_ns(const char *path)
{
	struct statfs disk;
	struct statx status;

	/* On overlayfs, a directory is born again when it is first written to. */
	if (statfs(path, &disk) < 0 || disk.f_type == OVERLAYFS_SUPER_MAGIC ||
	    statx(AT_FDCWD, path, 0, STATX_BTIME, &status) < 0 || !(status.stx_mask & STATX_BTIME))
		return 0;
	return (uint64_t)status.stx_btime.tv_sec * 1000000000 + status.stx_btime.tv_nsec;
}
