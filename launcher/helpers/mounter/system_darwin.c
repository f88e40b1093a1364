/* On macOS the mount has no extended attributes, and the mounter is as unconfined as the keeper. */
#include <stdio.h>

#include "common/error.h"
#include "launcher/helpers/mounter/mounter.h"

const char mounter_options[] = "volname=sbx,nobrowse,noappledouble";

void mounter_add_system_operations(struct fuse_operations *operations)
{
	(void)operations;
}

int mounter_rename(int from_fd, const char *from, int to_fd, const char *to, unsigned flags)
{
	if (flags)
		return -EINVAL;
	return renameat(from_fd, from, to_fd, to) < 0 ? negative_errno() : 0;
}

int mounter_confine(const struct forwarding *forwarding)
{
	(void)forwarding;
	return 0;
}
