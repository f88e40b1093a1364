/*
 * A scout's descriptor numbers mean nothing to the rest of the process. So it makes its system
 * calls itself, past whatever keeps track of descriptors for all threads, as a sanitizer does.
 */
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include "fs/fuse/scout.h"

enum {
	/* What a wrong guess can cost. */
	DIRECTORY_SIZE_MAX = 256 << 10,
	BATCH_SIZE = 32 << 10,
	BATCH_COUNT_MAX = 8,
};

void scout_list(const char *path)
{
	struct open_how how = { .flags = O_RDONLY | O_DIRECTORY, .resolve = RESOLVE_NO_SYMLINKS };
	struct statx status;
	char entries[BATCH_SIZE];

	long fd = syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));
	if (fd < 0)
		return;

	if (syscall(SYS_statx, fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_SIZE, &status) ==
		    0 &&
	    status.stx_size <= DIRECTORY_SIZE_MAX)
		for (size_t i = 0; i < BATCH_COUNT_MAX; i++)
			if (syscall(SYS_getdents64, fd, entries, sizeof(entries)) <= 0)
				break;
	syscall(SYS_close, fd);
}
