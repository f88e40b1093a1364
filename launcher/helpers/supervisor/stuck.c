/*
 * Ending a command whose workspace does not answer.
 *
 * Once the keeper has read a FUSE request, the process that made it cannot die until the answer
 * comes or the connection is aborted. An abort takes the workspace from every command of the
 * sandbox, so it is the last resort: a suspended keeper is resumed, and a busy one is left to work.
 */
#include <signal.h>

#include "common/clock.h"
#include "common/lock.h"
#include "common/message.h"
#include "launcher/helpers/supervisor/supervisor.h"
#include "launcher/ipc/keeper.h"

enum {
	TICK_MS = 250,
	/* How long a command gets to act on a signal, before the keeper is suspected. */
	SIGNAL_GRACE_MS = 1000,
	/* How long a keeper may do nothing while a signalled command waits. It may be in fsync().
	 */
	SIGNALLED_STUCK_MS = 4000,
	/* The same for a command that has been killed. */
	STUCK_MS = 2000,
	/* How long a command that was told to end waits for a keeper that is working. */
	BUSY_MS = 3000,
};

void stuck_check_begin(struct stuck_check *check)
{
	if (!check->due_ms)
		*check = (struct stuck_check){ .due_ms = monotonic_ms() + SIGNAL_GRACE_MS,
					       .question = -1 };
}

bool stuck_check_step(struct stuck_check *check, const struct supervisor *supervisor)
{
	bool first = !check->progress.since_ms;

	if (first) {
		keeper_signal(SUPERVISOR_FD_LOCK, SIGCONT);
		check->question = keeper_ping(supervisor->launch.dir_fd);
	} else if (wait_readable(check->question, 0)) {
		closep(&check->question);
	}

	bool waiting =
		first || check->question >= 0 || meter_waits_for_fuse(supervisor->runner.tree);
	bool stuck = keeper_idle_ms(&check->progress, SUPERVISOR_FD_LOCK) >= SIGNALLED_STUCK_MS &&
		     waiting;

	check->due_ms = waiting && !stuck ? monotonic_ms() + TICK_MS : 0;
	if (!check->due_ms)
		closep(&check->question);
	return stuck;
}

bool stuck_await_init(const struct runner *runner, const struct launch *launch)
{
	uint64_t deadline = monotonic_ms() + BUSY_MS;
	struct keeper_progress progress = { 0 };
	int gone = runner->table >= 0 ? runner->table : runner->init_fd;

	if (wait_readable(gone, TICK_MS))
		return true;

	keeper_signal(SUPERVISOR_FD_LOCK, SIGCONT);
	while (keeper_idle_ms(&progress, SUPERVISOR_FD_LOCK) < STUCK_MS) {
		if (wait_readable(gone, TICK_MS))
			return true;
		if (monotonic_ms() >= deadline)
			return false;
	}

	/* What stays behind has been killed, and runs no more code. Other commands come first. */
	if (launch->keeper_fd >= 0 && lock_is_held(SUPERVISOR_FD_LOCK, SANDBOX_LOCK_COMMAND) != 0)
		return false;

	workspace_abort(launch->workspace_fd);
	if (wait_readable(gone, STUCK_MS / 2))
		return true;

	/* Where we may not abort the connection, the keeper's end does it. */
	return launch->keeper_fd >= 0 && keeper_signal(SUPERVISOR_FD_LOCK, SIGKILL) &&
	       wait_readable(gone, STUCK_MS / 2);
}

int stuck_await_keeper(struct supervisor *supervisor, struct sbx_error *err)
{
	_cleanup_(message_clear) struct message answer = { 0 };
	int keeper = supervisor->launch.keeper_fd;
	struct keeper_progress progress = { 0 };
	uint64_t deadline = 0;

	while (!wait_readable(keeper, TICK_MS)) {
		int r = keeper_check_progress(&progress, SUPERVISOR_FD_LOCK, err);
		if (r < 0)
			return r;

		/* The keeper finishes without us. */
		if (!deadline && supervisor_is_told_to_end(supervisor))
			deadline = monotonic_ms() + BUSY_MS;
		if (deadline && monotonic_ms() >= deadline)
			return 0;
	}

	/* A keeper of the last release does not know the request. */
	int r = message_receive(keeper, &answer, err);
	return r == -EPROTO ? 0 : r;
}
