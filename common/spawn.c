/* Starting programs with posix_spawn(), and finding them. */
#include "common/spawn.h"

#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

#include "common/file.h"
#include "common/frame.h"
#include "common/path.h"
#include "common/platform.h"
#include "install_paths.h"

/* A source below @count is copied above it first, or an earlier dup2() could overwrite it. */
static int arrange_fds(const struct spawn *spawn, int count, posix_spawn_file_actions_t *actions,
		       struct frame_fds *copies)
{
	for (int target = 0; target < count; target++) {
		int source = (size_t)target < spawn->fd_count ? spawn->fds[target] : -1;

		if (source >= 0 && source < count) {
			source = fcntl(source, F_DUPFD_CLOEXEC, count);
			if (source < 0)
				return negative_errno();
			copies->items[copies->count++] = source;
		}

		int number = source < 0 ? posix_spawn_file_actions_addopen(actions, target,
									   "/dev/null", O_RDWR, 0)
					: posix_spawn_file_actions_adddup2(actions, source, target);
		if (number != 0)
			return -number;
	}
	return 0;
}

struct spawn_call {
	pid_t *ret_pid;
	const posix_spawn_file_actions_t *actions;
	const posix_spawnattr_t *attributes;
	const char *const *argv, *const *envp;
};

/* 0 or a positive errno. */
static int call_spawn(const void *data)
{
	const struct spawn_call *call = data;

	return posix_spawn(call->ret_pid, call->argv[0], call->actions, call->attributes,
			   (char **)call->argv, (char **)call->envp);
}

/* Through a child that ends at once, so nobody has to wait while the program loads. */
static int call_spawn_detached(const struct spawn_call *call)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	pid_t pid = start_brief_child(call_spawn, call);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (pid < 0)
		return pid;

	/* If our caller reaps every child, a failure shows only in that the program is silent. */
	int status = spawn_wait(pid);
	return status >= 0 && WIFEXITED(status) ? -WEXITSTATUS(status) : 0;
}

static int spawn_with(const struct spawn *spawn, posix_spawn_file_actions_t *actions,
		      posix_spawnattr_t *attributes, pid_t *ret_pid)
{
	_cleanup_(frame_fds_clear) struct frame_fds copies = { .count = 0 };
	short flags = POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK;
	int count = spawn->fd_count < 3 ? 3 : (int)spawn->fd_count;
	const char *no_environment[] = { NULL };
	sigset_t signals;

	if (spawn->fd_count > ARRAY_SIZE(copies.items))
		return -E2BIG;

	int r = arrange_fds(spawn, count, actions, &copies);
	if (r == 0)
		r = spawn_isolate(actions, &flags, count, spawn->cwd);
	if (r < 0)
		return r;

	if (spawn->new_session)
		flags |= POSIX_SPAWN_SETSID;
	posix_spawnattr_setflags(attributes, flags);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(attributes, &signals);
	sigfillset(&signals);
	posix_spawnattr_setsigdefault(attributes, &signals);

	const struct spawn_call call = { ret_pid, actions, attributes, spawn->argv,
					 spawn->envp ?: no_environment };
	return ret_pid ? -call_spawn(&call) : call_spawn_detached(&call);
}

int spawn_program(const struct spawn *spawn, pid_t *ret_pid, struct sbx_error *err)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;

	int r = -posix_spawn_file_actions_init(&actions);
	if (r == 0) {
		r = -posix_spawnattr_init(&attributes);
		if (r == 0) {
			r = spawn_with(spawn, &actions, &attributes, ret_pid);
			posix_spawnattr_destroy(&attributes);
		}
		posix_spawn_file_actions_destroy(&actions);
	}
	return r != 0 ? error_errno(err, r, "cannot start '%s'", spawn->argv[0]) : 0;
}

int spawn_wait(pid_t pid)
{
	int status;

	while (waitpid(pid, &status, 0) < 0)
		if (errno != EINTR)
			return negative_errno();
	return status;
}

/* As spawn_wait(), but after @timeout_ms it kills the process group, and gives -ETIMEDOUT. */
static int wait_or_kill(pid_t pid, int timeout_ms)
{
	_cleanup_close_ int watch = timeout_ms < 0 ? -1 : open_process_watch(pid);
	bool late = watch >= 0 && !wait_readable(watch, (unsigned)timeout_ms);

	if (late)
		kill(-pid, SIGKILL);

	int status = spawn_wait(pid);
	return late ? -ETIMEDOUT : status;
}

int spawn_capture(struct spawn spawn, int timeout_ms, struct buffer *out)
{
	/* A file in place of a pipe, so that the child never waits for us. */
	_cleanup_close_ int fd = open_anonymous_file();
	pid_t pid;

	spawn.fds = (const int[]){ -1, fd, fd };
	spawn.fd_count = 3;
	spawn.new_session |= timeout_ms >= 0;
	int r = fd < 0 ? fd : spawn_program(&spawn, &pid, NULL);
	int status = r < 0 ? r : wait_or_kill(pid, timeout_ms);
	if (status < 0)
		return status;

	if (out)
		r = lseek(fd, 0, SEEK_SET) < 0 ? negative_errno() : read_all(fd, 1 << 20, out);
	if (r < 0 && r != -E2BIG)
		return r;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int find_in(const struct strv *directories, const char *name, int access_mode,
		   char **ret_path)
{
	if (directories->failed)
		return -ENOMEM;

	STRV_FOREACH(directory, directories) {
		struct stat status;

		_cleanup_free_ char *path = path_join(directory, name);
		if (!path)
			return -ENOMEM;
		if (path[0] == '/' && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
		    access(path, access_mode) == 0) {
			*ret_path = TAKE_PTR(path);
			return 0;
		}
	}
	return -ENOENT;
}

int find_program(const char *name, char **ret_path)
{
	_cleanup_strv_ struct strv directories = { 0 };
	const char *search = getenv("PATH");

	strv_split(&directories, search ? search : "", ':');
	strv_add_all(&directories, "/usr/local/bin", "/usr/bin", "/bin");
	return find_in(&directories, name, X_OK, ret_path);
}

int find_helper(const char *name, char **ret_path, struct sbx_error *err)
{
	_cleanup_strv_ struct strv directories = { 0 };
	_cleanup_free_ char *own = NULL, *here = NULL;

	if (own_object_path(&own) == 0 && (here = path_dirname(own))) {
		strv_add(&directories, here);
		strv_add_owned(&directories, path_join(here, SBX_HELPERS_FROM_BINDIR));
		strv_add_owned(&directories, path_join(here, SBX_HELPERS_FROM_LIBDIR));
	}
	strv_add(&directories, SBX_HELPER_DIR);

	int r = find_in(&directories, name, R_OK, ret_path);
	if (r == -ENOENT)
		return error_set(err, -ENOEXEC, "cannot find %s in '%s'; install sbx again", name,
				 SBX_HELPER_DIR);
	return r < 0 ? error_oom(err) : 0;
}
