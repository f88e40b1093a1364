/* Making the process table that the sandbox's commands share, and starting its pid 1. */
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>

#include "common/cure_linux.h"
#include "common/platform.h"
#include "common/spawn.h"
#include "launcher/helpers/keeper/keeper.h"
#include "launcher/host/confine/id_map.h"
#include "launcher/ipc/init_protocol.h"
#include "launcher/plan/provider/process_table.h"
#include "launcher/policy/boundary.h"

/* The child shares our memory, and we wait, until it has become sbx-init. */
struct table_start {
	int program;
	int fds[TABLE_FD_COUNT]; /* from TABLE_FD_LISTENER on; the child opens the namespaces */
	bool own_users;
	struct ids inside, outside;
	int error;
};

/* Each is first copied past every wanted number, or one could overwrite another. */
static int arrange_fds(struct table_start *start)
{
	int end = start->own_users ? TABLE_FD_COUNT : TABLE_FD_USER_NS;

	start->program = fcntl(start->program, F_DUPFD_CLOEXEC, TABLE_FD_COUNT);
	for (int fd = TABLE_FD_LISTENER; fd < end; fd++)
		if ((start->fds[fd] = fcntl(start->fds[fd], F_DUPFD_CLOEXEC, TABLE_FD_COUNT)) < 0)
			return negative_errno();
	for (int fd = TABLE_FD_LISTENER; fd < end; fd++)
		if (dup2(start->fds[fd], fd) < 0)
			return negative_errno();
	return 0;
}

static int exec_table(struct table_start *start)
{
	static const char *const argv[] = { "sbx-init", INIT_TABLE, NULL }, *const envp[] = {
		NULL
	};

	int r = start->own_users ? id_map_own(start->inside, start->outside) : 0;
	if (r < 0)
		return r;

	start->fds[TABLE_FD_PID_NS] = open("/proc/self/ns/pid", O_RDONLY | O_CLOEXEC);
	start->fds[TABLE_FD_USER_NS] = open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC);
	r = arrange_fds(start);
	if (r < 0)
		return r;

	/* Any command can read /proc/1/mountinfo, which lists the mounts below this root: none. */
	if (chroot("/proc/self/fdinfo") == 0 && chdir("/") == 0)
		syscall(SYS_execveat, start->program, "", argv, envp, AT_EMPTY_PATH);
	return negative_errno();
}

static int run_child(void *data)
{
	struct table_start *start = data;

	start->error = exec_table(start);
	return EXIT_FAILURE;
}

static int spawn_table(const struct policy *policy, int program, int listener, int lifeline)
{
	_Alignas(16) char stack[64 << 10];
	struct table_start start = {
		.program = program,
		.fds = { [TABLE_FD_LISTENER] = listener, [TABLE_FD_KEEPER] = lifeline },
		.own_users = table_has_own_users(policy),
		.outside = { geteuid(), getegid() },
	};

	start.inside = provider_remaps_root(policy) ? (struct ids){ NESTED_ROOT_ID, NESTED_ROOT_ID }
						    : start.outside;
	int flags = CLONE_NEWPID | (start.own_users ? CLONE_NEWUSER : 0);
	pid_t pid = clone(run_child, stack + sizeof(stack),
			  flags | CLONE_VM | CLONE_VFORK | SIGCHLD, &start);
	return pid < 0 ? negative_errno() : start.error;
}

int keeper_start_table(struct keeper *keeper, struct sbx_error *err)
{
	_cleanup_free_ char *path = NULL;
	int pair[2];

	int r = find_helper("sbx-init", &path, err);
	if (r < 0)
		return r;

	_cleanup_close_ int program = open(path, O_PATH | O_CLOEXEC);
	if (program < 0)
		return error_errno(err, negative_errno(), "cannot open '%s'", path);

	unlinkat(keeper->dir_fd, TABLE_SOCKET, 0);
	_cleanup_close_ int listener = socket_listen_at(keeper->dir_fd, TABLE_SOCKET);
	r = listener < 0 ? listener : open_socket_pair(pair);
	if (r < 0)
		return error_errno(err, r, "cannot make a socket in '%s'", keeper->spec.dir);

	_cleanup_close_ int theirs = pair[1];
	keeper->table = pair[0];
	r = spawn_table(keeper->spec.policy, program, listener, theirs);
	return r < 0 ? error_set(err, -ENOTSUP, "cannot make the sandbox's process table (%s); %s",
				 errno_text(-r), cure_namespaces())
		     : 0;
}
