/*
 * macOS cannot make a pipe or a socket close-on-exec in one step. Our own spawns keep nothing that
 * they are not given, whatever its flags; a host's fork() in that moment would.
 */
#include "common/platform.h"

#include <copyfile.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/event.h>
#include <sys/param.h>

#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

static ssize_t result(ssize_t value)
{
	return value < 0 ? negative_errno() : value;
}

static int close_on_exec(int fd)
{
	if (fd < 0)
		return negative_errno();
	fcntl(fd, F_SETFD, FD_CLOEXEC);
	return fd;
}

static int prepare_socket(int fd)
{
	if (fd >= 0)
		setsockopt(fd, SOL_SOCKET, SO_NOSIGPIPE, &(int){ 1 }, sizeof(int));
	return close_on_exec(fd);
}

int open_pipe(int ret_fds[2])
{
	if (pipe(ret_fds) < 0)
		return negative_errno();
	close_on_exec(ret_fds[0]);
	close_on_exec(ret_fds[1]);
	return 0;
}

int open_socket(int domain, int type)
{
	return prepare_socket(socket(domain, type, 0));
}

int open_socket_pair(int ret_fds[2])
{
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ret_fds) < 0)
		return negative_errno();
	prepare_socket(ret_fds[0]);
	prepare_socket(ret_fds[1]);
	return 0;
}

int accept_socket(int listener)
{
	return prepare_socket(accept(listener, NULL, NULL));
}

int open_anonymous_file(void)
{
	char name[] = "/private/tmp/sbx.XXXXXXXXXX";

	int fd = close_on_exec(mkstemp(name));
	if (fd >= 0)
		unlink(name);
	return fd;
}

int open_process_watch(pid_t pid)
{
	struct kevent change;

	_cleanup_close_ int queue = close_on_exec(kqueue());
	if (queue < 0)
		return queue;

	EV_SET(&change, pid, EVFILT_PROC, EV_ADD, NOTE_EXIT, 0, NULL);
	if (kevent(queue, &change, 1, NULL, 0, NULL) == 0)
		return take_fd(&queue);
	if (errno != ESRCH)
		return negative_errno();

	/* It has ended already, which a watch must show too. */
	EV_SET(&change, 0, EVFILT_USER, EV_ADD, NOTE_TRIGGER, 0, NULL);
	return kevent(queue, &change, 1, NULL, 0, NULL) < 0 ? negative_errno() : take_fd(&queue);
}

ssize_t socket_send_message(int socket, const struct msghdr *message)
{
	return result(sendmsg(socket, message, 0));
}

ssize_t socket_receive_message(int socket, struct msghdr *message)
{
	ssize_t size = result(recvmsg(socket, message, 0));
	const struct cmsghdr *header = size < 0 ? NULL : CMSG_FIRSTHDR(message);

	if (header && header->cmsg_type == SCM_RIGHTS)
		for (size_t at = CMSG_LEN(0); at + sizeof(int) <= header->cmsg_len;
		     at += sizeof(int)) {
			int fd;

			memcpy(&fd, (const char *)header + at, sizeof(fd));
			close_on_exec(fd);
		}
	return size;
}

const char *errno_text(int number)
{
	return number >= 0 && number < sys_nerr ? sys_errlist[number] : "Unknown error";
}

int random_bytes(void *data, size_t size)
{
	arc4random_buf(data, size);
	return 0;
}

/* There is no shorter way than the directory's own path. */
int path_through_fd(int dir_fd, const char *name, char **ret)
{
	char directory[MAXPATHLEN] = "";

	if (dir_fd != AT_FDCWD && fcntl(dir_fd, F_GETPATH, directory) < 0)
		return negative_errno();

	char *path = path_join(directory, name);
	if (!path)
		return -ENOMEM;
	*ret = path;
	return 0;
}

int own_object_path(char **ret)
{
	Dl_info own;

	if (!dladdr((void *)own_object_path, &own))
		return -ENOENT;

	char *path = realpath(own.dli_fname, NULL);
	if (!path)
		return negative_errno();
	*ret = path;
	return 0;
}

int chmod_directory_at(int dir_fd, const char *name, mode_t mode)
{
	return (int)result(fchmodat(dir_fd, name, mode, AT_SYMLINK_NOFOLLOW));
}

/* APFS clones only into a name that does not exist yet. */
int clone_contents(int from, int to)
{
	(void)from, (void)to;
	return -ENOTSUP;
}

ssize_t copy_range(int from, int to, off_t offset, size_t size)
{
	return copy_through_memory(from, to, offset, size);
}

int copy_user_attributes(int from, int to)
{
	return fcopyfile(from, to, NULL, COPYFILE_XATTR) < 0 ? negative_errno() : 0;
}

int flush_file_system(int fd)
{
	sync();
	return (int)result(fcntl(fd, F_FULLFSYNC));
}

int reserve_space(int fd, off_t offset, off_t size)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return negative_errno();

	/* It can only add to what the file has. */
	fstore_t more = { F_ALLOCATEALL, F_PEOFPOSMODE, 0, offset + size - status.st_blocks * 512,
			  0 };
	return more.fst_length > 0 ? (int)result(fcntl(fd, F_PREALLOCATE, &more)) : 0;
}

/* F_PUNCHHOLE takes only whole blocks, and nothing on this system needs it. */
int punch_hole(int fd, off_t offset, off_t size)
{
	(void)fd, (void)offset, (void)size;
	return -EOPNOTSUPP;
}

int open_beneath_native(int root_fd, const char *path, int flags)
{
	(void)root_fd, (void)path, (void)flags;
	return -ENOSYS;
}

int spawn_isolate(posix_spawn_file_actions_t *actions, short *flags, int first, const char *cwd)
{
	(void)first;
	*flags |= POSIX_SPAWN_CLOEXEC_DEFAULT;
	return cwd ? -posix_spawn_file_actions_addchdir_np(actions, cwd) : 0;
}

pid_t start_brief_child(int (*function)(const void *data), const void *data)
{
	pid_t pid = fork();

	if (pid == 0)
		_exit(function(data));
	return pid < 0 ? negative_errno() : pid;
}
