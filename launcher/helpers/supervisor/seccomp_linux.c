/*
 * Answering the system calls that a command's seccomp filter refers to its supervisor. Each answer
 * depends only on registers, which the command cannot change between our answer and the call.
 */
#include <linux/audit.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "launcher/helpers/supervisor/supervisor.h"
#include "launcher/host/confine/filter.h"

static enum notified_call identify(const struct seccomp_data *data)
{
	for (const struct notified_syscall *row = filter_notified_syscalls; row->arch; row++)
		if (row->arch == data->arch && row->number == data->nr)
			return row->call;
	return NOTIFIED_UNKNOWN;
}

/*
 * A signal that comes before we have taken a referred fork makes it fail with EINTR, unless the
 * handler restarts calls. dash's handler for SIGCHLD does not, and no program retries a fork, so
 * pipelines would fail now and then. Hence that one handler is made to restart. The structure is
 * the C library's own copy, and its flags are its second word.
 */
static void restart_after_sigchld(int listener, const struct seccomp_notif *call)
{
	bool narrow = !(call->data.arch & __AUDIT_ARCH_64BIT);
	uintptr_t address = (uintptr_t)call->data.args[1] + (narrow ? 4 : 8);
	unsigned long long id = call->id;
	unsigned flags;
	const struct iovec local = { &flags, sizeof(flags) };
	// NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the other process
	const struct iovec remote = { (void *)address, sizeof(flags) };

	if (!call->data.args[1] || !(call->data.arch & __AUDIT_ARCH_LE) ||
	    process_vm_readv((pid_t)call->pid, &local, 1, &remote, 1, 0) < 0 ||
	    (flags & SA_RESTART))
		return;

	/* While the call still waits, its pid is no other process's. */
	flags |= SA_RESTART;
	if (ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &id) == 0)
		process_vm_writev((pid_t)call->pid, &local, 1, &remote, 1, 0);
}

static int decide(int listener, const struct seccomp_notif *call, struct limiter *limiter)
{
	switch (identify(&call->data)) {
	case NOTIFIED_SIGACTION:
		restart_after_sigchld(listener, call);
		return 0;
	case NOTIFIED_UNSHARE:
		return limiter_may_make_namespace(limiter, "unshare") ? 0 : -EPERM;
	case NOTIFIED_CLONE:
		if ((call->data.args[CLONE_FLAGS_ARGUMENT] & NAMESPACE_FLAGS) &&
		    !limiter_may_make_namespace(limiter, "clone"))
			return -EPERM;
		return limiter_may_fork(limiter) ? 0 : -EAGAIN;
	case NOTIFIED_FORK:
		return limiter_may_fork(limiter) ? 0 : -EAGAIN;
	case NOTIFIED_UNKNOWN:
		break;
	}
	return -EPERM;
}

void limiter_answer(struct limiter *limiter, int listener)
{
	struct seccomp_notif call = { 0 };

	if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
		return;

	struct seccomp_notif_resp answer = { .id = call.id,
					     .error = decide(listener, &call, limiter) };
	if (answer.error == 0)
		answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
	ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}
