/* Confining init, and so the command: no capabilities, Landlock for sockets, and seccomp. */
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "common/file.h"
#include "common/platform.h"
#include "common/text.h"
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

size_t init_describe_self(bool shares_table, int ret_fds[2])
{
	ret_fds[0] = open_process_watch(getpid());
	if (ret_fds[0] < 0)
		return 0;

	/* Outside a pid namespace, /proc is the host's. */
	ret_fds[1] = shares_table || getpid() == 1 ? open_directory_at(AT_FDCWD, "/proc") : -1;
	return ret_fds[1] < 0 ? 1 : 2;
}

/*
 * A read-only mount does not stop connect(), and the host's network holds the host's abstract
 * sockets. A rule on files would forbid the mounts of a nested sandbox, so that one goes without.
 *
 * Whatever its rules, a domain also closes the memory, the variables and the descriptors of every
 * process outside it, which is what keeps apart the commands of one process table.
 */
static int enter_domain(const struct init_command *command)
{
	_cleanup_(landlock_clear) struct landlock ruleset = { .fd = -1 };
	struct landlock_limits limits = { 0 };
	uint32_t flags = command->start.flags;

	if (flags & INIT_HOST_NETWORK)
		limits.scopes = LANDLOCK_SCOPE_ABSTRACT_SOCKETS;
	if (!(flags & INIT_NESTED) && landlock_abi() >= LANDLOCK_ABI_UNIX_SOCKETS)
		limits.fs = LANDLOCK_FS_UNIX_SOCKET | LANDLOCK_FS_REFER;
	bool must_have_domain = command->shares_table && !(flags & INIT_NESTED);
	if (must_have_domain)
		limits.fs |= LANDLOCK_FS_REFER;

	int r = landlock_begin(&ruleset, limits);
	if (r == 0 && must_have_domain && ruleset.fd < 0)
		r = -ENOTSUP;
	if (r == 0)
		r = landlock_allow(&ruleset, "/", LANDLOCK_FS_REFER);
	for (char **dir = command->socket_dirs; r == 0 && *dir; dir++)
		r = landlock_allow(&ruleset, *dir, LANDLOCK_FS_UNIX_SOCKET);
	return r < 0 ? r : landlock_enforce(&ruleset);
}

/* Our ids appear as @inside there. No command of another user namespace can look into ours. */
static int enter_user_namespace(struct ids inside)
{
	const struct ids outside = { geteuid(), getegid() };

	/* Only a process that can be dumped may write its maps. None that could trace us is here.
	 */
	int r = prctl(PR_SET_DUMPABLE, 1) < 0 || unshare(CLONE_NEWUSER) < 0
			? negative_errno()
			: id_map_own(inside, outside);
	return r < 0 ? r : init_protect_self();
}

int init_confine(struct init_command *command, int *ret_listener, struct sbx_error *err)
{
	const struct init_start *start = &command->start;

	if (!(start->flags & INIT_CONFINE))
		return 0;

	/* The workspace admits only the caller and we have entered it, so our root is the caller.
	 */
	int r = (start->flags & INIT_TAKE_IDS) && geteuid() != start->uid
			? enter_user_namespace((struct ids){ start->uid, start->gid })
			: 0;
	if (r < 0)
		return error_errno(err, r, "cannot take your uid in the container");

	if (command->shares_table && (start->flags & INIT_NESTED))
		r = enter_user_namespace((struct ids){ geteuid(), getegid() });
	if (r < 0)
		return error_errno(err, r, "--nested needs user namespaces, and cannot make one");

	r = capabilities_drop(0);
	if (r == 0)
		r = enter_domain(command);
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

/* Reads the name of @process, and returns false if it has ended and only waits to be reaped. */
static bool is_alive(int proc_fd, const char *process, char name[static 16])
{
	_cleanup_free_ char *path = text_format("%s/status", process);
	_cleanup_buffer_ struct buffer status = { 0 };

	if (!path || read_file_at(proc_fd, path, SIZE_MAX, &status) < 0 ||
	    strstr(status.data, "\nState:\tZ"))
		return false;
	sscanf(status.data, "Name:\t%15[^\n]", name);
	return true;
}

bool init_count_descendants(const struct init_command *command, struct init_note *note)
{
	_cleanup_strv_ struct strv processes = { 0 };

	(void)command;
	if (!init_reap_all())
		return false;

	_cleanup_close_ int proc_fd = open_directory_at(AT_FDCWD, "/proc");
	process_tree_list((struct process_tree){ proc_fd, getpid() }, &processes);

	/* Backwards, so that the name is of one of our own children. */
	note->left_count = 0;
	for (size_t i = processes.count; i-- > 0;)
		note->left_count += is_alive(proc_fd, processes.items[i], note->left_name);
	note->left_count += note->left_count == 0;
	return true;
}

int init_kill_descendants(const struct init_command *command, pid_t pid, struct tree_kill *state)
{
	(void)command;
	if (getpid() == 1) {
		kill(-1, SIGKILL);
		return 0;
	}
	if (pid > 0)
		kill(-pid, SIGKILL);

	_cleanup_close_ int proc_fd = open_directory_at(AT_FDCWD, "/proc");
	return process_tree_kill((struct process_tree){ proc_fd, getpid() }, state);
}
