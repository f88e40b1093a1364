/* The supervisor's loop, while the command runs. */
#include <limits.h>
#include <signal.h>
#include <stdio.h>

#include "common/clock.h"
#include "common/message.h"
#include "launcher/helpers/supervisor/supervisor.h"

enum {
	TERMINAL_TICK_MS = 100,
	/* How long init gets to kill the command, before it is killed itself. */
	KILL_GRACE_MS = 2000,
	OWNER_TICK_MS = 1000,
};

enum source {
	FROM_INIT,
	FROM_FILTER,
	FROM_REQUESTS,
	FROM_KEEPER,
	FROM_SIGNALS,
	FROM_TERMINAL,
	FROM_OUTPUT, /* and the entries after it: of what lingers */
	SOURCE_COUNT = FROM_OUTPUT + MAX_RELAYS,
};

static void pass_signal(struct supervisor *supervisor, int signo)
{
	init_note_send(supervisor->runner.control, INIT_SIGNAL, signo, NULL, 0);
}

/* Returns false if the command was being killed already. */
static bool kill_command(struct supervisor *supervisor)
{
	if (supervisor->kill_deadline_ms)
		return false;

	supervisor->kill_deadline_ms = monotonic_ms() + KILL_GRACE_MS;
	init_note_send(supervisor->runner.control, INIT_KILL, 0, NULL, 0);
	runner_wake_init(&supervisor->runner);
	return true;
}

static void resume(struct supervisor *supervisor)
{
	supervisor->streams.terminal.suspended_at_ms = 0;
	terminal_refresh(&supervisor->streams.terminal);
	pass_signal(supervisor, SIGCONT);
}

/* @pid is 0 if the command never got one. */
static void announce_start(struct supervisor *supervisor, pid_t pid)
{
	char text[48];

	if (supervisor->announced)
		return;
	supervisor->announced = true;

	/* If the library is gone, nobody knows of even a job. Reading EOF there then kills it. */
	int size = snprintf(text, sizeof(text), "{\"started\":true,\"pid\":%d}", (int)pid);
	if (frame_send(SUPERVISOR_FD_LIBRARY, text, (size_t)size, NULL, 0) < 0)
		supervisor->requests = SUPERVISOR_FD_LIBRARY;
}

/* In a shared table, the killing of init is an act of a command's, and no failure of ours. */
static void note_lost_init(struct supervisor *supervisor, const struct sbx_error *problem)
{
	if (problem->code == -EPIPE && supervisor->runner.table >= 0) {
		if (!supervisor->kill_deadline_ms)
			strv_add(&supervisor->troubles,
				 "the command was killed because its parent, sbx's `init`, was; "
				 "`kill -9 -1` in the sandbox does that");
	} else if (!supervisor->failure.code) {
		error_set(&supervisor->failure, problem->code, "%s", sbx_error_message(problem));
	}
}

/* Returns false once init has ended, or has reported the command's end. */
static bool handle_init(struct supervisor *supervisor)
{
	_cleanup_(frame_fds_clear) struct frame_fds fds = { 0 };
	_cleanup_error_ struct sbx_error problem = SBX_ERROR_INIT;
	struct init_note note;

	if (runner_receive(&supervisor->runner, &note, &fds, &problem) < 0) {
		note_lost_init(supervisor, &problem);
		return false;
	}

	if (note.type == INIT_STARTED)
		announce_start(supervisor, note.value);
	/* If init has yet to read that it must kill, nothing will linger. */
	if (note.type == INIT_LINGERS && !supervisor->kill_deadline_ms) {
		supervisor->end = note;
		return false;
	}
	if (note.type == INIT_STOPPED)
		terminal_suspend(&supervisor->streams.terminal);
	if (note.type == INIT_EXITED) {
		supervisor->end = note;
		supervisor->reported = true;
	}
	return !supervisor->reported;
}

static void note_request_to_end(struct supervisor *supervisor)
{
	supervisor->signalled = true;
	stuck_check_begin(&supervisor->stuck_check);
}

static void handle_requests(struct supervisor *supervisor)
{
	uint8_t request = SUPERVISOR_KILL;

	ssize_t n = read(supervisor->requests, &request, 1);
	if (n < 0 && (errno == EINTR || errno == EAGAIN))
		return;
	if (n <= 0)
		supervisor->requests = -1;

	if (request == SUPERVISOR_KILL) {
		supervisor->killed |= kill_command(supervisor);
		return;
	}

	/* A stopped command would not see it. */
	pass_signal(supervisor, request);
	if (request == SIGTERM || request == SIGHUP)
		pass_signal(supervisor, SIGCONT);
	if (request == SIGTERM || request == SIGHUP || request == SIGINT || request == SIGQUIT ||
	    request == SIGKILL)
		note_request_to_end(supervisor);
}

static void handle_keeper(struct supervisor *supervisor)
{
	_cleanup_(message_clear) struct message message = { 0 };
	int *keeper = &supervisor->launch.keeper_fd;
	bool orderly = message_receive(*keeper, &message, NULL) == 0;

	closep(keeper);
	if (!orderly)
		workspace_abort(supervisor->launch.workspace_fd);
	if (!kill_command(supervisor))
		return;

	supervisor->killed = orderly;
	if (!orderly)
		error_set(&supervisor->failure, -EIO,
			  "the keeper of %s died, so the command was ended; closed files are safe",
			  sandbox_label(supervisor->launch.spec));
}

/* We never stop along with our process group: the timeout and the limits must hold meanwhile. */
static void handle_signals(struct supervisor *supervisor)
{
	uint8_t signo;

	while (read(SIGNAL_PIPE_READ, &signo, 1) == 1) {
		if (signo == SIGCONT)
			resume(supervisor);
		if (signo == SIGTSTP && !supervisor->streams.terminal.suspended_at_ms)
			pass_signal(supervisor, SIGTSTP);
		if (signo == SUPERVISOR_SIGNAL_STOP) {
			supervisor->killed |= kill_command(supervisor);
			closep(&supervisor->launch.keeper_fd);
			workspace_abort(supervisor->launch.workspace_fd);
		}
	}
}

bool supervisor_is_told_to_end(struct supervisor *supervisor)
{
	return supervisor->kill_deadline_ms || supervisor->signalled || supervisor->requests < 0 ||
	       wait_readable(supervisor->requests, 0);
}

static uint64_t earlier(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

/* Does what is due, and returns how long to wait; -2 if init's time to kill is up. */
static int handle_deadlines(struct supervisor *supervisor)
{
	const struct launch *launch = &supervisor->launch;
	uint64_t timeout =
		launch->timeout_ms ? supervisor->started_ms + launch->timeout_ms : UINT64_MAX;
	struct limiter *limiter = &supervisor->limiter;
	struct stuck_check *check = &supervisor->stuck_check;
	uint64_t now = monotonic_ms();

	if (now >= timeout)
		supervisor->timed_out |= kill_command(supervisor);
	if (linger_is_orphaned(supervisor))
		kill_command(supervisor);
	if (limiter->due_ms && now >= limiter->due_ms && limiter_check(limiter))
		kill_command(supervisor);
	if (check->due_ms && now >= check->due_ms && stuck_check_step(check, supervisor) &&
	    kill_command(supervisor))
		strv_add(&supervisor->troubles, "the command was killed, since its workspace did "
						"not answer; check that the "
						"file system of the base does");
	if (supervisor->refusals.due_ms && now >= supervisor->refusals.due_ms)
		refusals_follow(&supervisor->refusals);
	if (terminal_refresh(&supervisor->streams.terminal))
		resume(supervisor);

	uint64_t due = supervisor->kill_deadline_ms;
	if (due && now >= due)
		return -2;
	if (!due)
		due = earlier(timeout, limiter->due_ms ?: UINT64_MAX);
	due = earlier(due, check->due_ms ?: UINT64_MAX);
	due = earlier(due, supervisor->refusals.due_ms ?: UINT64_MAX);
	if (supervisor->streams.terminal.streams)
		due = earlier(due, now + TERMINAL_TICK_MS);
	if (supervisor->may_be_orphaned)
		due = earlier(due, now + OWNER_TICK_MS);

	return due == UINT64_MAX ? -1 : due <= now ? 0 : (int)earlier(due - now, INT_MAX);
}

static void watch(struct supervisor *supervisor)
{
	for (int wait_ms; (wait_ms = handle_deadlines(supervisor)) >= -1;) {
		struct pollfd watched[SOURCE_COUNT] = {
			[FROM_INIT] = { supervisor->runner.control, POLLIN, 0 },
			[FROM_FILTER] = { supervisor->listener, POLLIN, 0 },
			[FROM_REQUESTS] = { supervisor->requests, POLLIN, 0 },
			[FROM_KEEPER] = { supervisor->launch.keeper_fd, POLLIN, 0 },
			[FROM_SIGNALS] = { SIGNAL_PIPE_READ, POLLIN, 0 },
			[FROM_TERMINAL] = terminal_wanted(&supervisor->streams.terminal),
		};

		if (supervisor->is_lingering)
			streams_want_output(&supervisor->streams, watched + FROM_OUTPUT);

		int ready = poll(watched, supervisor->is_lingering ? SOURCE_COUNT : FROM_OUTPUT,
				 wait_ms);
		/* Our own timer interrupts the wait each second. */
		if (ready < 0)
			runner_wake_init(&supervisor->runner);
		if (ready <= 0)
			continue;

		/* `stop` signals us before it kills the keeper, which is then no crash. */
		if (watched[FROM_SIGNALS].revents || watched[FROM_KEEPER].revents)
			handle_signals(supervisor);
		if (watched[FROM_KEEPER].revents && supervisor->launch.keeper_fd >= 0)
			handle_keeper(supervisor);
		if (watched[FROM_INIT].revents && !handle_init(supervisor))
			return;
		if (watched[FROM_FILTER].revents & POLLIN)
			limiter_answer(&supervisor->limiter, supervisor->listener);
		else if (watched[FROM_FILTER].revents)
			closep(&supervisor->listener);
		if (watched[FROM_REQUESTS].revents)
			handle_requests(supervisor);
		if (watched[FROM_TERMINAL].revents && terminal_pump(&supervisor->streams.terminal))
			stuck_check_begin(&supervisor->stuck_check);
		if (supervisor->is_lingering)
			streams_discard_output(&supervisor->streams, watched + FROM_OUTPUT);
	}
}

void supervisor_watch(struct supervisor *supervisor)
{
	watch(supervisor);
	announce_start(supervisor, 0);
}

void supervisor_drain(struct supervisor *supervisor)
{
	struct command_streams *streams = &supervisor->streams;
	struct pollfd watched[] = { { streams->done[0], POLLIN, 0 },
				    { supervisor->requests, POLLIN, 0 } };
	bool hurried = supervisor->killed || supervisor->requests < 0;

	/* The output's reader may keep us waiting, until we are told to end. */
	while (!hurried && poll(watched, ARRAY_SIZE(watched), -1) < 0)
		continue;
	if (!wait_readable(streams->done[0], KILL_GRACE_MS))
		return;

	int r = streams_finish(streams);
	if (r < 0 && !supervisor->failure.code)
		error_errno(&supervisor->failure, r, "cannot write the command's output");
}
