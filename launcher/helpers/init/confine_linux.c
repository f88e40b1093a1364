/* Confining init, and so the command: no capabilities, Landlock for sockets, and seccomp. */
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>

#include "common/file.h"
#include "common/platform.h"
#include "launcher/helpers/init/init.h"
#include "launcher/host/confine/filter.h"
#include "launcher/host/confine/id_map.h"
#include "launcher/host/confine/landlock.h"

int init_protect_self(void)
{
	if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
		return negative_errno();
	return 0;
}

size_t init_describe_self(int ret_fds[2])
{
	ret_fds[0] = open_process_watch(getpid());
	if (ret_fds[0] < 0)
		return 0;

	/* Unless we are pid 1, /proc is the host's, and lists other processes too. */
	ret_fds[1] = getpid() == 1 ? open_directory_at(AT_FDCWD, "/proc") : -1;
	return ret_fds[1] < 0 ? 1 : 2;
}

/*
 * A read-only mount does not stop connect(), and the host's network holds the host's abstract
 * sockets. A rule on files would forbid the mounts of a nested sandbox, so that one goes without.
 */
static int restrict_sockets(const struct init_command *command)
{
	_cleanup_(landlock_clear) struct landlock ruleset = { .fd = -1 };
	struct landlock_limits limits = { 0 };
	uint32_t flags = command->start.flags;

	if (flags & INIT_HOST_NETWORK)
		limits.scopes = LANDLOCK_SCOPE_ABSTRACT_SOCKETS;
	if (!(flags & INIT_NESTED) && landlock_abi() >= LANDLOCK_ABI_UNIX_SOCKETS)
		limits.fs = LANDLOCK_FS_UNIX_SOCKET | LANDLOCK_FS_REFER;

	int r = landlock_begin(&ruleset, limits);
	if (r == 0)
		r = landlock_allow(&ruleset, "/", LANDLOCK_FS_REFER);
	for (char **dir = command->socket_dirs; r == 0 && *dir; dir++)
		r = landlock_allow(&ruleset, *dir, LANDLOCK_FS_UNIX_SOCKET);
	return r < 0 ? r : landlock_enforce(&ruleset);
}

/* The workspace admits only the caller and we have entered it, so our root is the caller. */
static int take_ids(const struct init_start *start, struct sbx_error *err)
{
	/* Only a process that can be dumped may write its maps. There is no other here yet. */
	int r = prctl(PR_SET_DUMPABLE, 1) < 0 || unshare(CLONE_NEWUSER) < 0
			? negative_errno()
			: id_map_own((struct ids){ start->uid, start->gid }, (struct ids){ 0, 0 });
	if (r == 0)
		r = init_protect_self();
	return r < 0 ? error_errno(err, r, "cannot take your uid in the container") : 0;
}

int init_confine(const struct init_command *command, int *ret_listener, struct sbx_error *err)
{
	const struct init_start *start = &command->start;

	if (!(start->flags & INIT_CONFINE))
		return 0;

	int r = start->flags & INIT_TAKE_IDS ? take_ids(start, err) : 0;
	if (r < 0)
		return r;

	r = capabilities_drop(0);
	if (r == 0)
		r = restrict_sockets(command);
	if (r < 0)
		return error_errno(err, r, "cannot confine the command");

	r = filter_load((start->flags & INIT_NESTED ? FILTER_ALLOW_NESTING : 0) |
				(start->flags & INIT_COUNT_FORKS ? FILTER_NOTIFY_FORKS : 0) |
				(start->file_size_limit > 0 ? FILTER_NO_FALLOCATE : 0),
			ret_listener);
	if (r == -EBUSY)
		return error_set(err, -ENOTSUP,
				 "cannot hold --pids: what sbx runs in has taken seccomp's one "
				 "listener; delegate a cgroup to sbx, or drop the limit");
	return r < 0 ? error_errno(err, r, "cannot load the seccomp filter") : 0;
}

void init_kill_descendants(pid_t command)
{
	_cleanup_buffer_ struct buffer children = { 0 };

	if (getpid() == 1) {
		kill(-1, SIGKILL);
		return;
	}

	/* Without a pid namespace we kill our children, and then inherit theirs. */
	if (read_file_at(AT_FDCWD, "/proc/thread-self/children", SIZE_MAX, &children) < 0) {
		kill(-command, SIGKILL);
		return;
	}

	char *at = children.data;
	for (long pid; (pid = strtol(at, &at, 10)) > 0;)
		kill((pid_t)pid, SIGKILL);
}
