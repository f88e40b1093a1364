#include <sys/syscall.h>

#include "fs/fuse/scout.h"

enum {
	UNSHARE_FIRST = 1 << 1, /* CLOSE_RANGE_UNSHARE */
};

int scout_part_ways(void)
{
	return syscall(SYS_close_range, 0, ~0U, UNSHARE_FIRST) < 0 ? negative_errno() : 0;
}
