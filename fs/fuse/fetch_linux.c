/* The system calls are direct for the same reason as in thread_unshare_fds(). */
#include "fs/fuse/fetch_linux.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum {
	BATCH_SIZE = 32 << 10,
	/* These bound the cost of a wrong guess. The kernel reads further ahead by itself. */
	DIRECTORY_SIZE_MAX = 256 << 10,
	BATCH_COUNT_MAX = 8,
	READ_SIZE_MAX = 2 << 20,
};

static long open_inside(int root_fd, const char *path, unsigned flags)
{
	struct open_how how = {
		.flags = flags | O_NOFOLLOW,
		.resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV,
	};

	return syscall(SYS_openat2, root_fd, *path ? path : ".", &how, sizeof(how));
}

static void list_directory(long fd)
{
	char entries[BATCH_SIZE];

	for (size_t i = 0; i < BATCH_COUNT_MAX; i++)
		if (syscall(SYS_getdents64, fd, entries, sizeof(entries)) <= 0)
			break;
}

static void read_file(long fd, uint64_t size)
{
	char bytes[BATCH_SIZE];

	for (uint64_t done = 0; done < size && done < READ_SIZE_MAX; done += sizeof(bytes))
		if (syscall(SYS_read, fd, bytes, sizeof(bytes)) <= 0)
			break;
}

/* Only what @status shows to be harmless is opened: a FIFO's writer would take it for a reader. */
static void use(int root_fd, enum access access, const char *path, const struct statx *status)
{
	bool lists = access == ACCESS_LIST && S_ISDIR(status->stx_mode) &&
		     status->stx_size <= DIRECTORY_SIZE_MAX;
	bool reads = access == ACCESS_READ && S_ISREG(status->stx_mode);

	long fd = lists || reads ? open_inside(root_fd, path, O_RDONLY | O_NONBLOCK) : -1;
	if (fd < 0)
		return;
	if (lists)
		list_directory(fd);
	else
		read_file(fd, status->stx_size);
	syscall(SYS_close, fd);
}

void fetch(int root_fd, enum access access, const char *path)
{
	struct statx status;
	char target;

	long fd = open_inside(root_fd, path, O_PATH);
	if (fd < 0)
		return;

	if (access != ACCESS_LOOKUP &&
	    syscall(SYS_statx, fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_SIZE,
		    &status) == 0) {
		if (S_ISLNK(status.stx_mode))
			syscall(SYS_readlinkat, fd, "", &target, 1);
		else
			use(root_fd, access, path, &status);
		/* Any use makes the kernel ask for the time of last access again. */
		syscall(SYS_statx, fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &status);
	}
	syscall(SYS_close, fd);
}
