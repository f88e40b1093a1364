/*
 * sbx-init: the parent of a command, and the subreaper of its tree. It takes argv and the
 * environment by socket, so that neither touches bwrap or an engine. With INIT_TABLE it is instead
 * pid 1 of the process table that a sandbox's commands share.
 */
#include <stdio.h>
#include <string.h>

#include "common/platform.h"
#include "common/text.h"
#include "launcher/helpers/init/init.h"
#include "launcher/plan/provider/process_table.h"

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

	own.count = init_describe_self(command->shares_table, own.items);
	int r = init_note_send(control, INIT_READY, getpid(), own.items, own.count);
	if (r == 0)
		r = frame_receive(control, &command->frame, &streams);
	return r < 0 ? r : init_command_parse(command, &streams);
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
		r = init_note_receive(control, &note, NULL);
	if (r == 0 && note.type != INIT_GO)
		r = -EBADMSG;
	closep(&terminal);
	closep(&listener);
	pid_t pid = r < 0 ? -1 : fork();
	if (pid == 0) {
		/* From here, since the command could suspend its parent before that has told. */
		init_note_send(control, INIT_STARTED, getpid(), NULL, 0);
		init_exec(command);
	}
	if (pid < 0)
		return error_errno(err, r < 0 ? r : negative_errno(), "cannot start the command");

	/* The child does this too: a signal may be due before it has run. */
	setpgid(pid, pid);
	for (size_t i = 0; i < ARRAY_SIZE(command->stdio); i++)
		closep(&command->stdio[i]);
	frame_fds_clear(&command->named);
	return pid;
}

int main(int argc, char **argv)
{
	struct init_command command = { .stdio = { -1, -1, -1 } };
	struct sbx_error err = SBX_ERROR_INIT;

	if (argc == 2 && streq(argv[1], INIT_TABLE))
		return init_hold_table();

	/* bwrap passes on the namespaces that it has joined. */
	command.shares_table = close(RUNNER_FD_PID_NS) == 0;
	close(RUNNER_FD_USER_NS);

	int control = argc > 1 ? socket_connect_at(AT_FDCWD, argv[1]) : INIT_CONTROL_FD;
	if (control < 0 || fcntl(control, F_SETFD, FD_CLOEXEC) < 0) {
		fputs("sbx-init cannot reach its supervisor\n", stderr);
		return 2;
	}

	int r = init_protect_self();
	if (r >= 0)
		r = init_watch_children();
	if (r >= 0)
		r = receive_command(control, &command);

	pid_t pid = r < 0 ? error_errno(&err, r, "cannot set up the command's init")
			  : start_command(control, &command, &err);
	if (pid < 0)
		return report_failure(control, &err);

	struct init_note end = init_wait_for_command(control, &command, pid);
	r = frame_send(control, &end, sizeof(end), NULL, 0);
	while (r >= 0 && (command.start.flags & INIT_STAY) &&
	       init_note_receive(control, &end, NULL) == 0)
		continue;
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
