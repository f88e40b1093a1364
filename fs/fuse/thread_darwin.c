/* A thread on macOS cannot have descriptors of its own. */
#include "fs/fuse/session.h"

int thread_part_ways(int kept_fd)
{
	(void)kept_fd;
	return -ENOSYS;
}
