/* What only Linux has: the namespaces around a runner, peeking at a pipe, and aborting FUSE. */
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <time.h>

#include "common/file.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/helpers/supervisor/overlay_linux.h"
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

/*
 * bwrap covers the parts of /proc that it could write, and reads the whole mount table for each.
 * runner_seal() covers all of them anyway. So root's bwrap starts without the right to write there,
 * provided that it keeps the right to reach the sandbox's directory.
 */
static void spare_bwrap_covering_proc(void)
{
	if (geteuid() == 0 && prctl(PR_CAPBSET_READ, CAP_DAC_READ_SEARCH, 0, 0, 0) == 1)
		prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0);
}

int runner_enter(struct runner *runner, const struct launch *launch, struct sbx_error *err)
{
	int r = join(launch->user_ns_fd, CLONE_NEWUSER, err);
	if (r < 0 || !launch->build_root)
		return r;

	r = join(launch->net_ns_fd, CLONE_NEWNET, err);
	if (r == 0)
		r = join(launch->mount_ns_fd, CLONE_NEWNS, err);
	if (r == 0)
		r = overlays_mount(launch, &runner->caches_hint, err);
	if (r < 0)
		return r;

	spare_bwrap_covering_proc();
	r = unshare(CLONE_NEWNS) < 0 ? negative_errno()
				     : hold_mount_namespace(runner, AT_FDCWD, "/proc/self/ns/mnt");
	return r < 0 ? error_errno(err, r, "cannot make a mount namespace") : 0;
}

int runner_seal(struct runner *runner, const struct launch *launch, struct sbx_error *err)
{
	if (!launch->own_root)
		return 0;
	if (runner->init_fd < 0 || runner->tree.proc_fd < 0)
		return error_set(err, -ENOTSUP, "the command has no pid namespace of its own");

	/* Kept for the keeper to close. If this fails, the command just takes longer to end. */
	_cleanup_free_ char *path = text_format("%d/ns/mnt", (int)runner->tree.root);
	if (launch->build_root && path)
		hold_mount_namespace(runner, runner->tree.proc_fd, path);
	int r = geteuid() == 0 ? root_seal_proc(runner->init_fd, err) : 0;

	/* Leave the root's namespace, so that our exit does not wait for its teardown either. */
	return r < 0 || !launch->build_root ? r : join(launch->mount_ns_fd, CLONE_NEWNS, err);
}

void runner_wake_init(const struct runner *runner)
{
	if (runner->init_fd >= 0)
		process_signal(runner->init_fd, 0, SIGCONT);
}

void runner_kill_init(const struct runner *runner)
{
	/* In a pid namespace its tree dies with it. Any other init must kill the tree itself. */
	process_signal(runner->init_fd, 0, runner->tree.proc_fd >= 0 ? SIGKILL : SIGCONT);
	if (runner->table >= 0)
		shutdown(runner->table, SHUT_WR);
}

void resume_self_regularly(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT };
	const struct itimerspec each_second = { { 1, 0 }, { 1, 0 } };
	timer_t timer;

	if (timer_create(CLOCK_MONOTONIC, &event, &timer) == 0)
		timer_settime(timer, 0, &each_second, NULL);
}

bool signal_is_from_timer(const siginfo_t *info)
{
	return info->si_code == SI_TIMER;
}

ssize_t pipe_peek(int from, int to, size_t size)
{
	ssize_t n = tee(from, to, size, SPLICE_F_NONBLOCK);

	return n < 0 ? negative_errno() : n;
}

int pipe_resize(int fd, size_t size)
{
	return fcntl(fd, F_SETPIPE_SZ, (int)size) < 0 ? negative_errno() : 0;
}

/* While @root_fd is open, its device number cannot pass to another connection. */
static int abort_by_control_file(int root_fd)
{
	struct statx status;

	if (statx(root_fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status) < 0)
		return negative_errno();

	_cleanup_free_ char *path =
		text_format("/sys/fs/fuse/connections/%u/abort", status.stx_dev_minor);
	if (!path)
		return -ENOMEM;

	_cleanup_close_ int fd = open(path, O_WRONLY | O_CLOEXEC);
	return fd < 0 ? negative_errno() : write_all(fd, "1", 1);
}

/*
 * The control file works for whoever made the mount, but not every machine has it. A forced unmount
 * needs the mount to be in our namespace, and on older kernels needs root.
 */
void workspace_abort(int root_fd)
{
	_cleanup_free_ char *path = NULL;

	/* The unmount fails because the mount is busy, but aborts the connection first. */
	if (abort_by_control_file(root_fd) < 0 && path_through_fd(root_fd, "", &path) == 0)
		umount2(path, MNT_FORCE);
}

int workspace_abort_at(int keeper_pin, const char *path)
{
	struct statx status;

	/* Root's keeper has no user namespace of its own. */
	if (keeper_pin >= 0 && setns(keeper_pin, CLONE_NEWUSER | CLONE_NEWNS) < 0 &&
	    setns(keeper_pin, CLONE_NEWNS) < 0)
		return negative_errno();

	_cleanup_close_ int root_fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (root_fd < 0 || statx(root_fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status) < 0)
		return negative_errno();
	if (!(status.stx_attributes & STATX_ATTR_MOUNT_ROOT) || status.stx_dev_major != 0)
		return -EINVAL;

	workspace_abort(root_fd);
	return 0;
}
