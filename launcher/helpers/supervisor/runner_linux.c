/* The namespaces around a runner. */
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>

#include "common/platform.h"
#include "launcher/helpers/supervisor/mount_linux.h"
#include "launcher/helpers/supervisor/supervisor.h"

static int join(int fd, int type, struct sbx_error *err)
{
	if (fd >= 0 && setns(fd, type) < 0)
		return error_errno(err, negative_errno(), "cannot join the sandbox's namespaces");
	return 0;
}

static int hold_mount_namespace(struct runner *runner, int dir_fd, const char *path)
{
	struct frame_fds *held = &runner->mount_namespaces;

	int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return negative_errno();
	held->items[held->count++] = fd;
	return 0;
}

int runner_enter(struct runner *runner, const struct launch *launch, struct sbx_error *err)
{
	int r = join(launch->user_ns_fd, CLONE_NEWUSER, err);
	if (r < 0 || !launch->build_root)
		return r;

	r = join(launch->net_ns_fd, CLONE_NEWNET, err);
	if (r == 0)
		r = join(launch->mount_ns_fd, CLONE_NEWNS, err);
	if (r < 0)
		return r;

	r = unshare(CLONE_NEWNS) < 0 ? negative_errno()
				     : hold_mount_namespace(runner, AT_FDCWD, "/proc/self/ns/mnt");
	return r < 0 ? error_errno(err, r, "cannot make a mount namespace") : 0;
}

int runner_seal(struct runner *runner, const struct launch *launch, struct sbx_error *err)
{
	if (!launch->own_root)
		return 0;
	if (runner->init_fd < 0 || runner->proc_fd < 0)
		return error_set(err, -ENOTSUP, "the command has no pid namespace of its own");

	/* Kept for the keeper to close. If this fails, the command just takes longer to end. */
	if (launch->build_root)
		hold_mount_namespace(runner, runner->proc_fd, "1/ns/mnt");
	int r = geteuid() == 0 ? root_seal_proc(runner->init_fd, err) : 0;

	/* Leave the root's namespace, so that our exit does not wait for its teardown either. */
	return r < 0 || !launch->build_root ? r : join(launch->mount_ns_fd, CLONE_NEWNS, err);
}

void runner_kill_init(const struct runner *runner)
{
	struct pollfd ended = { runner->init_fd, POLLIN, 0 };

	if (runner->init_fd < 0)
		return;

	/* Killing pid 1 kills its tree. Any other init must kill the tree itself, so wake it. */
	syscall(SYS_pidfd_send_signal, runner->init_fd, runner->proc_fd >= 0 ? SIGKILL : SIGCONT,
		NULL, 0);
	while (poll(&ended, 1, -1) < 0 && errno == EINTR)
		continue;
}
