/* A thread on macOS cannot have descriptors of its own, so there a scout ends as it starts. */
#include "fs/fuse/scout.h"

int scout_part_ways(void)
{
	return -ENOSYS;
}

void scout_list(const char *path)
{
	(void)path;
}
