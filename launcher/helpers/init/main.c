/*
 * sbx-init: pid 1 of a command. It takes argv and the environment by socket, so that neither
 * touches bwrap or an engine. It passes signals on, reaps, and reports the real wait status.
 */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "common/platform.h"
#include "launcher/helpers/init/init.h"

enum {
	CHILD_WAKE_READ = 8,
	CHILD_WAKE_WRITE,
};

static void wake_on_child(int signo)
{
	int saved = errno;

	/* If the pipe is full, the loop will wake anyway. */
	if (write(CHILD_WAKE_WRITE, &signo, 1) < 0)
		errno = saved;
}

/* The pipe has fixed numbers, so that the handler needs no variable. */
static int watch_children(void)
{
	const struct sigaction action = { .sa_handler = wake_on_child, .sa_flags = SA_RESTART };
	int fds[2];

	int r = open_pipe(fds);
	for (int i = 0; r == 0 && i < 2; i++) {
		if (fcntl(fds[i], F_DUPFD_CLOEXEC, CHILD_WAKE_READ + i) != CHILD_WAKE_READ + i ||
		    fcntl(fds[i], F_SETFL, O_NONBLOCK) < 0)
			r = -EBADF;
		close(fds[i]);
	}
	/* We lead the terminal's session, and must outlive it to end what is left. */
	if (r == 0 &&
	    (sigaction(SIGCHLD, &action, NULL) < 0 || sigaction(SIGHUP, &action, NULL) < 0))
		r = negative_errno();
	return r;
}

static int report_failure(int control, const struct sbx_error *err)
{
	const struct init_note note = { .type = INIT_FAILED, .value = err->code };
	_cleanup_buffer_ struct buffer frame = { 0 };

	buffer_append(&frame, &note, sizeof(note));
	if (buffer_append_string(&frame, sbx_error_message(err)) == 0)
		frame_send(control, frame.data, frame.size, NULL, 0);
	return EXIT_FAILURE;
}

static int receive_command(int control, struct init_command *command)
{
	_cleanup_(frame_fds_clear) struct frame_fds own = { 0 }, streams = { 0 };

	own.count = init_describe_self(own.items);
	int r = init_note_send(control, INIT_READY, 0, own.items, own.count);
	if (r == 0)
		r = frame_receive(control, &command->frame, &streams);
	return r < 0 ? r : init_command_parse(command, &streams);
}

static int receive_note(int control, struct init_note *ret)
{
	_cleanup_(frame_fds_clear) struct frame_fds fds = { 0 };
	_cleanup_buffer_ struct buffer frame = { 0 };

	int r = frame_receive(control, &frame, &fds);
	if (r < 0)
		return r;
	if (frame.size != sizeof(*ret))
		return -EBADMSG;

	memcpy(ret, frame.data, sizeof(*ret));
	return 0;
}

static pid_t start_command(int control, struct init_command *command, struct sbx_error *err)
{
	_cleanup_close_ int terminal = -1, listener = -1;
	struct init_note note;
	int fds[2], sent = 0;
	size_t count = 0;

	if (chdir(command->cwd) < 0)
		return error_errno(err, negative_errno(), "cannot enter '%s'", command->cwd);

	/* It fails if we lead a session already, which serves as well. */
	setsid();
	if (command->start.terminal_streams) {
		terminal = init_open_terminal(command, err);
		if (terminal < 0)
			return terminal;
		fds[count++] = terminal;
		sent |= INIT_SENT_TERMINAL;
	}

	int r = init_confine(command, &listener, err);
	if (r < 0)
		return r;
	if (listener >= 0) {
		fds[count++] = listener;
		sent |= INIT_SENT_LISTENER;
	}

	r = init_note_send(control, INIT_CONFINED, sent, fds, count);
	if (r == 0)
		r = receive_note(control, &note);
	if (r == 0 && note.type != INIT_GO)
		r = -EBADMSG;
	closep(&terminal);
	closep(&listener);
	pid_t pid = r < 0 ? -1 : fork();
	if (pid == 0)
		init_exec(command);
	if (pid < 0)
		return error_errno(err, r < 0 ? r : negative_errno(), "cannot start the command");

	/* The child does this too: a signal may be due before it has run. */
	setpgid(pid, pid);
	for (size_t i = 0; i < ARRAY_SIZE(command->stdio); i++)
		closep(&command->stdio[i]);
	frame_fds_clear(&command->named);
	return pid;
}

/* To its whole group, as a terminal would: a shell waits for its child before it acts on one. */
static void pass_signal(pid_t command, int signo)
{
	if (getpgid(command) != command || kill(-command, signo) < 0)
		kill(command, signo);
}

/* Returns false if the command is to be killed. */
static bool handle_note(int control, pid_t command)
{
	struct init_note note;

	if (receive_note(control, &note) < 0)
		return false;
	if (note.type == INIT_SIGNAL)
		pass_signal(command, note.value);
	return note.type == INIT_SIGNAL;
}

/* Returns true, with its status, once the command itself has ended. */
static bool reap(int control, pid_t command, int *ret_status)
{
	char drained[64];
	int status;
	pid_t pid;

	while (read(CHILD_WAKE_READ, drained, sizeof(drained)) > 0)
		continue;

	while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0) {
		if (pid != command)
			continue;
		if (!WIFSTOPPED(status)) {
			*ret_status = status;
			return true;
		}
		init_note_send(control, INIT_STOPPED, 0, NULL, 0);
	}
	return false;
}

/* Returns the command's wait status when no process is left. */
static int wait_for_command(int control, pid_t command)
{
	struct pollfd watched[] = { { control, POLLIN, 0 }, { CHILD_WAKE_READ, POLLIN, 0 } };
	int result = SIGKILL, status;

	while (!reap(control, command, &result))
		if (poll(watched, ARRAY_SIZE(watched), -1) > 0 && watched[0].revents &&
		    !handle_note(control, command))
			break;

	for (;;) {
		init_kill_descendants(command);

		pid_t pid = wait(&status);
		if (pid < 0 && errno != EINTR)
			return result;
		for (; pid > 0; pid = waitpid(-1, &status, WNOHANG))
			if (pid == command)
				result = status;
	}
}

static uint64_t children_cpu_ms(void)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_CHILDREN, &usage);
	return (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 +
	       (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1000;
}

int main(int argc, char **argv)
{
	struct init_command command = { .stdio = { -1, -1, -1 } };
	struct sbx_error err = SBX_ERROR_INIT;

	int control = argc > 1 ? socket_connect_at(AT_FDCWD, argv[1]) : INIT_CONTROL_FD;
	if (control < 0 || fcntl(control, F_SETFD, FD_CLOEXEC) < 0) {
		fputs("sbx-init cannot reach its supervisor\n", stderr);
		return 2;
	}

	int r = init_protect_self();
	if (r >= 0)
		r = watch_children();
	if (r >= 0)
		r = receive_command(control, &command);

	pid_t pid = r < 0 ? error_errno(&err, r, "cannot set up the command's init")
			  : start_command(control, &command, &err);
	if (pid < 0)
		return report_failure(control, &err);

	struct init_note end = { .type = INIT_EXITED, .value = wait_for_command(control, pid) };
	end.cpu_ms = children_cpu_ms();
	return frame_send(control, &end, sizeof(end), NULL, 0) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
