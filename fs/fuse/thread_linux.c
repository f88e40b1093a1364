/* These calls are made directly, past whatever keeps track of descriptors for all threads. */
#include <sys/syscall.h>

#include "fs/fuse/session.h"

enum {
	UNSHARE_FIRST = 1 << 1, /* CLOSE_RANGE_UNSHARE */
};

int thread_part_ways(int kept_fd)
{
	if (syscall(SYS_close_range, kept_fd + 1, ~0U, UNSHARE_FIRST) < 0 ||
	    (kept_fd > 0 && syscall(SYS_close_range, 0, kept_fd - 1, 0) < 0))
		return negative_errno();
	return 0;
}
