/* While the command runs and after: passing signals on, reaping, and ending what is left. */
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "common/clock.h"
#include "common/platform.h"
#include "launcher/helpers/init/init.h"

enum {
	/* What ends this soon after the command, as after `kill $!`, was not left running. */
	STRAGGLER_MS = 30,
	/* For an end that we are not told of, since it is no child's. */
	RECHECK_MS = 1000,
	KILL_AGAIN_MS = 100,
};

static void wake_on_child(int signo)
{
	int saved = errno;

	/* If the pipe is full, the loop will wake anyway. */
	if (write(CHILD_WAKE_WRITE, &signo, 1) < 0)
		errno = saved;
}

int init_watch_children(void)
{
	const struct sigaction action = { .sa_handler = wake_on_child, .sa_flags = SA_RESTART };
	sigset_t others;
	int fds[2];

	sigfillset(&others);
	sigdelset(&others, SIGCHLD);
	sigprocmask(SIG_SETMASK, &others, NULL);

	int r = open_pipe(fds);
	for (int i = 2; r == 0 && i-- > 0;) {
		if (dup2(fds[i], CHILD_WAKE_READ + i) < 0 ||
		    fcntl(CHILD_WAKE_READ + i, F_SETFD, FD_CLOEXEC) < 0 ||
		    fcntl(CHILD_WAKE_READ + i, F_SETFL, O_NONBLOCK) < 0)
			r = negative_errno();
		if (fds[i] != CHILD_WAKE_READ + i)
			close(fds[i]);
	}
	return r == 0 && sigaction(SIGCHLD, &action, NULL) < 0 ? negative_errno() : r;
}

static void forget_wakes(void)
{
	char drained[64];

	while (read(CHILD_WAKE_READ, drained, sizeof(drained)) == sizeof(drained))
		continue;
}

/* Returns whether any child is left. If *@command ends, it becomes 0 and its status is stored. */
static bool reap(int control, pid_t *command, int32_t *ret_status)
{
	int status;
	pid_t pid;

	forget_wakes();
	while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0) {
		if (pid != *command)
			continue;
		if (WIFSTOPPED(status)) {
			init_note_send(control, INIT_STOPPED, 0, NULL, 0);
		} else {
			*ret_status = status;
			*command = 0;
		}
	}
	return pid == 0;
}

bool init_reap_all(void)
{
	return reap(-1, &(pid_t){ 0 }, &(int32_t){ 0 });
}

int init_note_receive(int socket, struct init_note *ret, struct frame_fds *fds)
{
	_cleanup_(frame_fds_clear) struct frame_fds unwanted = { 0 };
	_cleanup_buffer_ struct buffer frame = { 0 };

	int r = frame_receive(socket, &frame, fds ?: &unwanted);
	if (r < 0)
		return r;
	if (frame.size != sizeof(*ret))
		return -EBADMSG;

	memcpy(ret, frame.data, sizeof(*ret));
	return 0;
}

/* To its whole group, as a terminal would: a shell waits for its child before it acts on one. */
static void pass_signal(pid_t command, int signo)
{
	if (getpgid(command) != command || kill(-command, signo) < 0)
		kill(command, signo);
}

/* Waits for a child or a note. Returns false if the tree is to be killed. @command may be 0. */
static bool await_event(int control, pid_t command, int timeout_ms)
{
	struct pollfd watched[] = { { control, POLLIN, 0 }, { CHILD_WAKE_READ, POLLIN, 0 } };
	struct init_note note;

	if (poll(watched, ARRAY_SIZE(watched), timeout_ms) < 0)
		return errno == EINTR;
	if (!watched[0].revents)
		return true;
	if (init_note_receive(control, &note, NULL) < 0 || note.type != INIT_SIGNAL)
		return false;
	if (command > 0)
		pass_signal(command, note.value);
	return true;
}

static bool has_left_processes(const struct init_command *command, struct init_note *end)
{
	uint64_t deadline = monotonic_ms() + STRAGGLER_MS;

	for (uint64_t now; init_reap_all() && (now = monotonic_ms()) < deadline;)
		wait_readable(CHILD_WAKE_READ, (unsigned)(deadline - now));
	return init_count_descendants(command, end);
}

static uint64_t children_cpu_ms(void)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_CHILDREN, &usage);
	return (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 +
	       (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1000;
}

/* Returns false if the tree is to be killed before its processes have ended by themselves. */
static bool linger(int control, const struct init_command *command, struct init_note end)
{
	end.type = INIT_LINGERS;
	end.cpu_ms = children_cpu_ms();
	if (frame_send(control, &end, sizeof(end), NULL, 0) < 0)
		return false;

	while (init_reap_all() || init_count_descendants(command, &end))
		if (!await_event(control, 0, RECHECK_MS))
			return false;
	return true;
}

static void kill_tree(int control, const struct init_command *command, pid_t pid,
		      int32_t *ret_status)
{
	_cleanup_(tree_kill_clear) struct tree_kill state = { 0 };

	for (;;) {
		int r = init_kill_descendants(command, pid, &state);

		/* That leaves the tree to pid 1, which can kill every process at one stroke. */
		if (r < 0 && command->shares_table)
			_exit(EXIT_FAILURE);
		if (!reap(control, &pid, ret_status))
			return;
		if (r <= 0 && wait_readable(CHILD_WAKE_READ, KILL_AGAIN_MS) &&
		    !reap(control, &pid, ret_status))
			return;
	}
}

struct init_note init_wait_for_command(int control, const struct init_command *command, pid_t pid)
{
	struct init_note end = { .type = INIT_EXITED, .value = SIGKILL };

	do
		reap(control, &pid, &end.value);
	while (pid > 0 && await_event(control, pid, -1));

	bool must_kill = pid > 0 || has_left_processes(command, &end);
	if (must_kill && pid == 0 && (command->start.flags & INIT_LINGER))
		must_kill = !linger(control, command, end);
	if (must_kill)
		kill_tree(control, command, pid, &end.value);

	end.cpu_ms = children_cpu_ms();
	return end;
}
