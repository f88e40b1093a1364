/*
 * `stop`, and getting a sandbox to oneself. The locks are taken in one order: queue, command,
 * start, writer.
 *
 * Only BUSY_END_COMMANDS uses force. It resumes a suspended keeper, so that it can end in order,
 * and kills one that does not answer. The upper layer's log loses nothing by that.
 */
#include "launcher/api/workspace/exclusive.h"

#include <signal.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/lock.h"
#include "launcher/api/workspace/attach.h"
#include "launcher/api/workspace/callers.h"
#include "launcher/host/unmount.h"
#include "launcher/ipc/supervisor.h"
#include "launcher/state/host_mount.h"

enum {
	TICK_MS = 100,
	/* How long a keeper gets to answer, and then to die. */
	KEEPER_GRACE_MS = 2000,
	/* How long supervisors get to end their commands, and then to die. */
	SUPERVISOR_GRACE_MS = 10000,
	/* How long a caller that is in the way may stay suspended. */
	SUSPENDED_GRACE_MS = 2000,
};

static int take_lock(int locks, enum sandbox_lock lock, unsigned flags, struct sbx_error *err)
{
	int r = lock_take(locks, lock, flags);

	if (r < 0)
		return error_errno(err, r, "cannot lock the sandbox");
	caller_show(locks);
	return 0;
}

/* Returns true if the keeper was killed, but has a thread that the kernel does not let go. */
static bool kill_keeper(int dir_fd, int locks)
{
	uint64_t deadline = monotonic_ms() + KEEPER_GRACE_MS;

	/* The supervisors go first: they would report a crash, or miss a keeper that lingers. */
	supervisors_signal(locks, SUPERVISOR_SIGNAL_STOP);
	supervisor_abort_workspace(dir_fd, locks);
	if (!keeper_signal(locks, SIGKILL))
		return false;

	for (; lock_is_held(locks, HELPER_LOCK_KEEPER) > 0; sleep_ms(MAX_LOCK_PAUSE_MS))
		if (monotonic_ms() > deadline)
			return true;
	return false;
}

/*
 * Waits for the answer on @connection, which it takes, or else kills the keeper. One that is
 * working is waited for, unless commands would run on meanwhile. Returns what kill_keeper() does.
 */
static bool await_or_kill_keeper(int connection, int dir_fd, int locks)
{
	uint64_t deadline = monotonic_ms() + KEEPER_GRACE_MS;
	struct keeper_progress progress = { 0 };
	_cleanup_close_ int owned = connection;

	while (owned >= 0 && !wait_readable(owned, TICK_MS)) {
		keeper_signal(locks, SIGCONT);
		if (keeper_idle_ms(&progress, locks) >= KEEPER_GRACE_MS ||
		    (monotonic_ms() > deadline && lock_is_held(locks, SANDBOX_LOCK_COMMAND) > 0))
			return kill_keeper(dir_fd, locks);
	}
	return false;
}

/* Such a caller is not resumed: it is its owner's job, and may need the terminal. */
static int check_callers(int locks, uint64_t *last_running_ms, struct sbx_error *err)
{
	pid_t pid = callers_find_suspended(locks);

	if (!pid)
		*last_running_ms = monotonic_ms();
	else if (monotonic_ms() - *last_running_ms >= SUSPENDED_GRACE_MS)
		return error_set(
			err, -EBUSY,
			"process %d is suspended in the middle of an apply or other work on "
			"it; resume that with `fg` or `kill -CONT %d`, and try again",
			(int)pid, (int)pid);
	return 0;
}

/* The verb that has the lock may be waiting for the keeper. */
static int take_lock_past_keeper(int dir_fd, int locks, enum sandbox_lock lock, bool *lingers,
				 struct sbx_error *err)
{
	uint64_t last_running_ms = monotonic_ms(), ping_at = last_running_ms + TICK_MS;
	int r;

	for (unsigned pause_ms = 1; (r = lock_take(locks, lock, 0)) == -EBUSY;
	     pause_ms += pause_ms < MAX_LOCK_PAUSE_MS) {
		r = check_callers(locks, &last_running_ms, err);
		if (r < 0)
			return r;
		if (!*lingers && monotonic_ms() > ping_at) {
			*lingers = await_or_kill_keeper(keeper_ping(dir_fd), dir_fd, locks);
			ping_at = monotonic_ms() + KEEPER_GRACE_MS / 2;
		}
		sleep_ms(pause_ms);
	}
	if (r < 0)
		return error_errno(err, r, "cannot lock the sandbox");
	caller_show(locks);
	return 0;
}

/* Commands end with their keeper. One that was just starting brings up another, hence the loop. */
static int end_commands(int dir_fd, int locks, bool *lingers, struct sbx_error *err)
{
	uint64_t started_ms = monotonic_ms();

	for (unsigned pause_ms = 0;; pause_ms += pause_ms < MAX_LOCK_PAUSE_MS) {
		int r = lock_take(locks, SANDBOX_LOCK_COMMAND, 0);
		if (r != -EBUSY)
			return r < 0 ? error_errno(err, r, "cannot lock the sandbox") : 0;

		uint64_t waited_ms = monotonic_ms() - started_ms;
		if (waited_ms > 2ULL * SUPERVISOR_GRACE_MS)
			return error_set(
				err, -EBUSY,
				"a command that is being started does not end; its caller may "
				"be suspended: resume or kill that, and try again");
		/* A command's init kills it when the supervisor is gone. */
		if (waited_ms > SUPERVISOR_GRACE_MS)
			supervisors_signal(locks, SIGKILL);

		if (!*lingers)
			*lingers = await_or_kill_keeper(keeper_ask_to_stop(dir_fd), dir_fd, locks);
		sleep_ms(pause_ms);
	}
}

/* host_mount_remove() would ask the mount whether it is dead, and get no answer. */
static int detach_host_mount(int dir_fd, struct sbx_error *err)
{
	_cleanup_free_ char *dir = NULL;

	int r = user_mount_remove(dir_fd, err);
	if (r < 0 || read_link_at(dir_fd, SANDBOX_HOST_MOUNT, &dir) < 0)
		return r;

	r = host_unmount(dir, err);
	if (r >= 0)
		unlinkat(dir_fd, SANDBOX_HOST_MOUNT, 0);
	return r;
}

static int stop_by_force(int dir_fd, int locks, struct sbx_error *err)
{
	bool lingers = false;

	int r = take_lock_past_keeper(dir_fd, locks, SANDBOX_LOCK_QUEUE, &lingers, err);
	if (r >= 0)
		r = end_commands(dir_fd, locks, &lingers, err);
	if (r >= 0)
		r = take_lock_past_keeper(dir_fd, locks, SANDBOX_LOCK_START, &lingers, err);
	if (r < 0)
		return r;

	/* A killed keeper keeps the writer's lock until its base answers, but runs no more code. */
	if (lingers || await_or_kill_keeper(keeper_ask_to_stop(dir_fd), dir_fd, locks))
		return detach_host_mount(dir_fd, err);

	/* One that has closed its socket already was not reached above. */
	if (writer_lock_take(locks, NULL) == -ETIMEDOUT && kill_keeper(dir_fd, locks))
		return detach_host_mount(dir_fd, err);

	r = writer_lock_take(locks, err);
	return r < 0 ? r : host_mount_remove(dir_fd, err);
}

static int open_locks(int dir_fd, struct sbx_error *err)
{
	int locks = sandbox_open_locks_at(dir_fd);

	return locks < 0 ? error_errno(err, locks, "cannot open the sandbox's locks") : locks;
}

/* Returns a descriptor. No command starts until that is closed. */
static int keep_commands_out(int dir_fd, enum busy_mode mode, struct sbx_error *err)
{
	_cleanup_close_ int locks = open_locks(dir_fd, err);
	if (locks < 0)
		return locks;

	int r = mode == BUSY_END_COMMANDS ? stop_by_force(dir_fd, locks, err)
					  : take_lock(locks, SANDBOX_LOCK_QUEUE,
						      mode == BUSY_FAIL ? 0 : LOCK_FLAG_WAIT, err);
	if (r >= 0 && mode != BUSY_END_COMMANDS)
		r = take_lock(locks, SANDBOX_LOCK_COMMAND, 0, err);
	return r < 0 ? r : take_fd(&locks);
}

static int become_writer(int dir_fd, int locks, struct sbx_error *err)
{
	int r = take_lock(locks, SANDBOX_LOCK_START, LOCK_FLAG_WAIT, err);
	if (r >= 0)
		r = keeper_stop(dir_fd, err);
	return r < 0 ? r : writer_lock_take(locks, err);
}

int sandbox_stop_and_lock(int dir_fd, enum busy_mode mode, struct sbx_error *err)
{
	_cleanup_close_ int locks = keep_commands_out(dir_fd, mode, err);

	int r = locks < 0 || mode == BUSY_END_COMMANDS ? locks : become_writer(dir_fd, locks, err);
	return r < 0 ? r : take_fd(&locks);
}

int sbx_stop(struct sbx_sandbox *sandbox, struct sbx_error *err)
{
	_cleanup_close_ int locks = sandbox_stop_and_lock(sandbox->dir_fd, BUSY_END_COMMANDS, err);

	if (locks == -ENOENT)
		return error_sandbox_gone(sandbox, err);
	if (locks < 0)
		return error_prefix(err, locks, "cannot stop sandbox %s",
				    sandbox_label(&sandbox->spec));
	sandbox_replace_fd(sandbox, &sandbox->keeper_fd, -1);
	return 0;
}

int sandbox_take_exclusive(struct sbx_sandbox *sandbox, const char *verb, struct sbx_error *err)
{
	_cleanup_close_ int locks = keep_commands_out(sandbox->dir_fd, BUSY_FAIL_IF_RUNNING, err);

	/* A caller that was ahead of us in the queue may have removed it. */
	if (sandbox_is_gone(sandbox->dir_fd))
		return error_sandbox_gone(sandbox, err);
	if (locks == -EBUSY)
		return error_set(err, locks,
				 "cannot %s while a command is running in sandbox %s; "
				 "wait for it, or end it with `sbxctl stop %s`",
				 verb, sandbox_label(&sandbox->spec),
				 sandbox_label(&sandbox->spec));

	int r = locks < 0 ? locks : become_writer(sandbox->dir_fd, locks, err);
	if (r < 0)
		return r;

	sandbox_replace_fd(sandbox, &sandbox->keeper_fd, -1);
	sandbox_touch(sandbox);
	return take_fd(&locks);
}
