/* The calls that differ between systems. platform_linux.c and platform_darwin.c define them. */
#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/types.h>

#ifdef __APPLE__
#define st_atim st_atimespec
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
extern char **environ;
/* Opens a directory for lookups alone. */
#define O_LOOKUP (O_RDONLY | O_DIRECTORY)
#else
#define O_LOOKUP (O_PATH | O_DIRECTORY)
#endif

/* All return a negative errno on failure. Every new descriptor is close-on-exec. */

int open_pipe(int ret_fds[2]);
int open_socket(int domain, int type);
int open_socket_pair(int ret_fds[2]);
int accept_socket(int listener);
/* A file without a name. */
int open_anonymous_file(void);
/* Becomes readable when @pid ends. */
int open_process_watch(pid_t pid);

/* As sendmsg(), but never raises SIGPIPE; and as recvmsg(), with close-on-exec descriptors. */
ssize_t socket_send_message(int socket, const struct msghdr *message);
ssize_t socket_receive_message(int socket, struct msghdr *message);

/* The text of a positive errno, safe in any thread. */
const char *errno_text(int number);

int random_bytes(void *data, size_t size);

/* A short path that leads to @name in @dir_fd while that is open. */
int path_through_fd(int dir_fd, const char *name, char **ret);
/* The file that holds this code: the library, or the program that it is linked into. */
int own_object_path(char **ret);

/* chmod() of the directory @name that cannot be led through a symlink. */
int chmod_directory_at(int dir_fd, const char *name, mode_t mode);
/* Shares the blocks of @from with the empty file @to, where the disk can. */
int clone_contents(int from, int to);
/* Copies up to @size bytes at @offset in both files. Returns how many; 0 at the end. */
ssize_t copy_range(int from, int to, off_t offset, size_t size);
/* Gives @to the extended attributes that any user may set on @from. */
int copy_user_attributes(int from, int to);
/* Returns when all that was written to the file system of @fd is on its disk. */
int flush_file_system(int fd);
/* Sets blocks aside for @size bytes at @offset, and leaves the size of the file alone. */
int reserve_space(int fd, off_t offset, off_t size);
/* Frees the blocks of @size bytes at @offset, which then read as zeros. Or -EOPNOTSUPP. */
int punch_hole(int fd, off_t offset, off_t size);
/* open_beneath() in one call. -ENOSYS if the system has none. */
int open_beneath_native(int root_fd, const char *path, int flags);

/* Makes a spawned child keep no descriptor from @first on, and start in @cwd unless NULL. */
int spawn_isolate(posix_spawn_file_actions_t *actions, short *flags, int first, const char *cwd);
/*
 * Starts a child that only calls @function, and exits with its result. Returns the pid, or a
 * negative errno. The child may share our memory, so it must neither allocate nor handle a signal.
 */
pid_t start_brief_child(int (*function)(const void *data), const void *data);
