/* Mounting without fusermount3, and giving a thread descriptors of its own, on Linux. */
#include <fcntl.h>
#include <linux/fuse.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "common/cure_linux.h"
#include "common/file.h"
#include "common/platform.h"
#include "common/text.h"
#include "fs/fuse/internal.h"

enum {
	UNSHARE_FIRST = 1 << 1, /* CLOSE_RANGE_UNSHARE */
	PROTOCOL_MINOR = 31,
};

const char host_mount_options[] = "subtype=sbx,auto_unmount,nosuid,nodev";

int mount_connection(const char *mount_point, bool checks_modes, struct sbx_error *err)
{
	_cleanup_close_ int fd = open("/dev/fuse", O_RDWR | O_CLOEXEC);
	if (fd < 0) {
		int r = negative_errno();
		return error_set(err, r, "cannot open /dev/fuse: %s; %s", errno_text(-r),
				 cure_fuse_device(r));
	}

	_cleanup_free_ char *options =
		text_format("fd=%d,rootmode=%o,user_id=%u,group_id=%u%s", fd, S_IFDIR, getuid(),
			    getgid(), checks_modes ? ",default_permissions" : "");
	if (!options)
		return error_oom(err);

	if (mount("sbx", mount_point, "fuse.sbx", MS_NOSUID | MS_NODEV | MS_NOATIME, options) == 0)
		return take_fd(&fd);

	int r = negative_errno();
	return error_set(err, r, "cannot mount the workspace: %s; `sbxctl doctor` names the cure",
			 errno_text(-r));
}

/*
 * Without FUSE_HANDLE_KILLPRIV_V2 the kernel asks for security.capability before every write, and
 * libfuse 3.14 cannot ask for that flag. If this fails, libfuse's answer counts.
 */
void connection_accept(int fd, const char *request, size_t size)
{
	struct {
		struct fuse_in_header header;
		uint32_t major, minor, max_readahead, flags;
	} in;
	struct {
		struct fuse_out_header header;
		struct fuse_init_out init;
	} out;

	if (size < sizeof(in))
		return;
	memcpy(&in, request, sizeof(in));
	if (in.header.opcode != FUSE_INIT || in.major != FUSE_KERNEL_VERSION ||
	    !(in.flags & FUSE_HANDLE_KILLPRIV_V2))
		return;

	out.header = (struct fuse_out_header){ .len = sizeof(out), .unique = in.header.unique };
	out.init = (struct fuse_init_out){
		.major = FUSE_KERNEL_VERSION,
		.minor = PROTOCOL_MINOR,
		.max_readahead = in.max_readahead,
		.flags = in.flags & (FUSE_ASYNC_READ | FUSE_PARALLEL_DIROPS | FUSE_DO_READDIRPLUS |
				     FUSE_CACHE_SYMLINKS | FUSE_BIG_WRITES | FUSE_MAX_PAGES |
				     FUSE_HANDLE_KILLPRIV_V2),
		.max_write = TRANSFER_MAX,
		.time_gran = 1,
		.max_pages = (uint16_t)(TRANSFER_MAX / getpagesize()),
	};
	write_all(fd, &out, sizeof(out));
}

/* Direct system calls bypass whatever tracks descriptors for all threads, such as a sanitizer. */
int thread_unshare_fds(int kept_fd)
{
	if (syscall(SYS_close_range, kept_fd + 1, ~0U, UNSHARE_FIRST) < 0 ||
	    (kept_fd > 0 && syscall(SYS_close_range, 0, kept_fd - 1, 0) < 0))
		return negative_errno();
	return 0;
}

int mount_start_write_back(int root_fd)
{
	long fd = syscall(SYS_openat, root_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	/* A command has made the root unreadable, which must not block every verb. */
	if (fd < 0)
		return errno == EACCES ? 0 : negative_errno();

	/* A write that fails is for the command to hear of, in its own msync(). */
	syscall(SYS_syncfs, fd);
	syscall(SYS_close, fd);
	return 0;
}

int mount_open_root(const char *mount_point)
{
	int fd = open(mount_point, O_LOOKUP | O_CLOEXEC);

	return fd < 0 ? negative_errno() : fd;
}

int xattr_errno(int r)
{
	return -r;
}

int mount_ping(int root_fd)
{
	struct statfs status;

	return fstatfs(root_fd, &status) < 0 ? negative_errno() : 0;
}

/* The start of a file in /proc/PID, as a string. */
static bool read_of_process(long pid, const char *file, char *out, size_t size)
{
	_cleanup_free_ char *path = text_format("/proc/%ld/%s", pid, file);
	_cleanup_close_ int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	ssize_t n = fd < 0 ? -1 : read(fd, out, size - 1);

	out[n > 0 ? n : 0] = '\0';
	return n > 0;
}

/*
 * The main thread's name, since others are named for their jobs. Not the command line: reading that
 * waits for a lock which the process may hold until it has our reply.
 */
void program_name(pid_t pid, char *out, size_t size)
{
	static const char key[] = "\nTgid:";
	char status[256];

	const char *line =
		read_of_process(pid, "status", status, sizeof(status)) ? strstr(status, key) : NULL;
	if (line && read_of_process(strtol(line + strlen(key), NULL, 10), "comm", out, size))
		out[strlen(out) - (out[0] != '\0')] = '\0';
}
