#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "common/error.h"
#include "launcher/supervisor/root_linux.h"
#include "launcher/supervisor/runner.h"

static int join(int fd, int type, struct sbx_error *err)
{
	if (fd >= 0 && setns(fd, type) < 0)
		return error_errno(err, negative_errno(), "cannot join the sandbox's namespaces");
	return 0;
}

int runner_join_user(const struct order *order, struct sbx_error *err)
{
	return join(order->fds[ORDER_FD_USER_NS], CLONE_NEWUSER, err);
}

int runner_isolate(const struct order *order, struct sbx_error *err)
{
	/* Any other runner's init ends by itself, and takes the tree along, when we hang up. */
	if (!order->assemble_root)
		return 0;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	int r = join(order->fds[ORDER_FD_NET_NS], CLONE_NEWNET, err);
	if (r == 0)
		r = join(order->fds[ORDER_FD_MOUNT_NS], CLONE_NEWNS, err);
	return r < 0 ? r : root_assemble(order, err);
}

int runner_seal(const struct runner *runner, const struct order *order, struct sbx_error *err)
{
	if (!order->assemble_root && !order->launch_dir)
		return 0;
	if (runner->init_fd < 0 || runner->proc_fd < 0)
		return error_set(err, -ENOTSUP, "the command has no pid namespace of its own");
	return geteuid() == 0 ? root_seal_proc(runner->init_fd, err) : 0;
}

void runner_kill_init(const struct runner *runner)
{
	struct pollfd ended = { runner->init_fd, POLLIN, 0 };

	if (runner->init_fd < 0)
		return;

	/* Only pid 1 takes its tree along. Any other init must be left to do that. */
	if (runner->proc_fd >= 0)
		syscall(SYS_pidfd_send_signal, runner->init_fd, SIGKILL, NULL, 0);
	while (poll(&ended, 1, -1) < 0 && errno == EINTR)
		continue;
}
