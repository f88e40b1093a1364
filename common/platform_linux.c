/* platform.h for Linux. */
#include "common/platform.h"

#include <dlfcn.h>
#include <linux/limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "common/file.h"
#include "common/text.h"

/* <linux/fs.h>, which has this, clashes with the C library's headers. */
#define CLONE_FILE_IOCTL _IOW(0x94, 9, int)

static ssize_t result(ssize_t value)
{
	return value < 0 ? negative_errno() : value;
}

int open_pipe(int ret_fds[2])
{
	return (int)result(pipe2(ret_fds, O_CLOEXEC));
}

int open_socket(int domain, int type)
{
	return (int)result(socket(domain, type | SOCK_CLOEXEC, 0));
}

int open_socket_pair(int ret_fds[2])
{
	return (int)result(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ret_fds));
}

int accept_socket(int listener)
{
	return (int)result(accept4(listener, NULL, NULL, SOCK_CLOEXEC));
}

int open_anonymous_file(void)
{
	return (int)result(memfd_create("sbx", MFD_CLOEXEC));
}

int open_process_watch(pid_t pid)
{
	return (int)result(syscall(SYS_pidfd_open, pid, 0));
}

ssize_t socket_send_message(int socket, const struct msghdr *message)
{
	return result(sendmsg(socket, message, MSG_NOSIGNAL));
}

ssize_t socket_receive_message(int socket, struct msghdr *message)
{
	return result(recvmsg(socket, message, MSG_CMSG_CLOEXEC));
}

const char *errno_text(int number)
{
	const char *text = strerrordesc_np(number);

	return text ? text : "Unknown error";
}

int random_bytes(void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t n = getrandom((char *)data + done, size - done, 0);
		if (n < 0 && errno != EINTR)
			return negative_errno();
		if (n > 0)
			done += (size_t)n;
	}
	return 0;
}

int path_through_fd(int dir_fd, const char *name, char **ret)
{
	char *path = dir_fd == AT_FDCWD ? strdup(name)
					: text_format("/proc/self/fd/%d/%s", dir_fd, name);
	if (!path)
		return -ENOMEM;
	*ret = path;
	return 0;
}

int own_object_path(char **ret)
{
	Dl_info own, program;

	if (!dladdr((void *)own_object_path, &own) ||
	    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives addresses as integers
	    !dladdr((void *)getauxval(AT_PHDR), &program) || own.dli_fbase == program.dli_fbase)
		return read_link_at(AT_FDCWD, "/proc/self/exe", ret);

	/* The loader may have been given a relative name; the mapping knows the real one. */
	_cleanup_strv_ struct strv ranges = { 0 };
	_cleanup_close_ int dir_fd = open_directory_at(AT_FDCWD, "/proc/self/map_files");
	if (own.dli_fname[0] != '/' && dir_fd >= 0 && list_names_at(dir_fd, ".", &ranges) == 0)
		STRV_FOREACH(range, &ranges)
			if (strtoull(range, NULL, 16) == (uintptr_t)own.dli_fbase)
				return read_link_at(dir_fd, range, ret);

	char *path = realpath(own.dli_fname, NULL);
	if (!path)
		return negative_errno();
	*ret = path;
	return 0;
}

int chmod_directory_at(int dir_fd, const char *name, mode_t mode)
{
	_cleanup_free_ char *path = NULL;

	_cleanup_close_ int fd = openat(dir_fd, name, O_LOOKUP | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return negative_errno();

	int r = path_through_fd(fd, "", &path);
	return r < 0 ? r : (int)result(chmod(path, mode));
}

int clone_contents(int from, int to)
{
	return (int)result(ioctl(to, CLONE_FILE_IOCTL, from));
}

int copy_user_attributes(int from, int to)
{
	ssize_t size = flistxattr(from, NULL, 0);
	if (size <= 0)
		return size == 0 || errno == EOPNOTSUPP ? 0 : negative_errno();

	_cleanup_free_ char *names = malloc(XATTR_LIST_MAX), *value = malloc(XATTR_SIZE_MAX);
	if (!names || !value)
		return -ENOMEM;

	size = flistxattr(from, names, XATTR_LIST_MAX);
	for (const char *name = names; name - names < size; name += strlen(name) + 1) {
		if (!text_after(name, "user."))
			continue;

		ssize_t length = fgetxattr(from, name, value, XATTR_SIZE_MAX);
		if (length < 0 || fsetxattr(to, name, value, (size_t)length, 0) < 0)
			return negative_errno();
	}
	return size < 0 ? negative_errno() : 0;
}

int flush_file_system(int fd)
{
	return (int)result(syncfs(fd));
}

ssize_t copy_range(int from, int to, off_t offset, size_t size)
{
	off64_t from_offset = offset, to_offset = offset;

	ssize_t n = copy_file_range(from, &from_offset, to, &to_offset, size, 0);
	if (n >= 0 || errno == ENOSPC || errno == EDQUOT || errno == EIO)
		return result(n);
	return copy_through_memory(from, to, offset, size);
}

int reserve_space(int fd, off_t offset, off_t size)
{
	return (int)result(fallocate(fd, FALLOC_FL_KEEP_SIZE, offset, size));
}

int punch_hole(int fd, off_t offset, off_t size)
{
	return (int)result(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, size));
}

int open_beneath_native(int root_fd, const char *path, int flags)
{
	struct open_how how = {
		.flags = (unsigned)(flags | O_CLOEXEC),
		.mode = flags & O_CREAT ? 0666 : 0,
		.resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS,
	};

	return (int)result(syscall(SYS_openat2, root_fd, path, &how, sizeof(how)));
}

int spawn_isolate(posix_spawn_file_actions_t *actions, short *flags, int first, const char *cwd)
{
	(void)flags;

	int number = posix_spawn_file_actions_addclosefrom_np(actions, first);
	if (number == 0 && cwd)
		number = posix_spawn_file_actions_addchdir_np(actions, cwd);
	return -number;
}

pid_t start_brief_child(int (*function)(const void *data), const void *data)
{
	/* fork() would copy the page tables of a host of any size. */
	// NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork)
	pid_t pid = vfork();
	/* A direct call: what a sanitizer or a coverage build does at _exit() would harm us. */
	if (pid == 0)
		syscall(SYS_exit_group, function(data));
	// NOLINTEND(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork)
	return pid < 0 ? negative_errno() : pid;
}
