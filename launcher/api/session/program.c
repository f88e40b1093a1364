/* Starting a session, and the calls of the program that runs in it. */
#include "common/message.h"
#include "common/platform.h"
#include "common/spawn.h"
#include "launcher/api/session/attachment.h"
#include "launcher/host/environment.h"
#include "launcher/policy/command.h"
#include "launcher/state/sessions.h"

struct sbx_session {
	int control;
	bool awaits_answer; /* to a wait that was woken */
};

/* Our ends of the pty and of the two sockets that lead to sbx-session. */
struct ends {
	int terminal, control, attachment;
};

static void ends_clear(struct ends *ends)
{
	closep(&ends->terminal);
	closep(&ends->control);
	closep(&ends->attachment);
}

/* Returns the master of a pty that is set up like the caller's terminal. */
static int open_terminal(int *ret_terminal)
{
	_cleanup_close_ int master = posix_openpt(O_RDWR | O_NOCTTY), terminal = -1;
	const char *name = NULL;
	struct termios settings;
	struct winsize window;

	if (master >= 0 && grantpt(master) == 0 && unlockpt(master) == 0)
		name = ptsname(master);
	if (name)
		terminal = open(name, O_RDWR | O_NOCTTY | O_CLOEXEC);
	if (terminal < 0 || tcgetattr(STDIN_FILENO, &settings) < 0 ||
	    tcsetattr(terminal, TCSANOW, &settings) < 0 ||
	    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) < 0 ||
	    ioctl(terminal, TIOCSWINSZ, &window) < 0)
		return negative_errno();
	*ret_terminal = take_fd(&terminal);
	return take_fd(&master);
}

/* Returns one end of a new socket pair. */
static int open_link(int *ret_other)
{
	int pair[2];

	int r = open_socket_pair(pair);
	if (r < 0)
		return r;
	*ret_other = pair[1];
	return pair[0];
}

/* Reaps the first child of a double fork, which exits at once. */
static int reap_first_child(pid_t pid, struct sbx_error *err)
{
	return spawn_wait(pid) > 0 ? error_errno(err, -EAGAIN, "cannot start a session") : 0;
}

static int start_holder(struct ends *ends, struct sbx_error *err)
{
	_cleanup_free_ char *emulator = NULL;
	pid_t pid;

	_cleanup_close_ int master = open_terminal(&ends->terminal);
	_cleanup_close_ int control = master < 0 ? master : open_link(&ends->control);
	_cleanup_close_ int attachment = control < 0 ? control : open_link(&ends->attachment);
	if (attachment < 0)
		return error_errno(err, attachment, "cannot make a terminal for the session");

	const int fds[] = {
		-1,
		-1,
		-1,
		[HOLDER_FD_MASTER] = master,
		[HOLDER_FD_CONTROL] = control,
		[HOLDER_FD_ATTACHMENT] = attachment,
	};
	int r = find_helper("sbx-screen", &emulator, err);
	if (r >= 0)
		r = helper_spawn("sbx-session", NULL, fds, ARRAY_SIZE(fds), &pid, err);
	return r < 0 ? r : reap_first_child(pid, err);
}

/* Returns only in a grandchild, which has left the caller's terminal for @terminal. */
static void move_to(int terminal)
{
	pid_t pid = fork();

	if (pid != 0)
		_exit(pid < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
	if (setsid() < 0 || ioctl(terminal, TIOCSCTTY, 0) < 0)
		_exit(EXIT_FAILURE);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if ((fd != STDERR_FILENO || isatty(fd)) && dup2(terminal, fd) < 0)
			_exit(EXIT_FAILURE);
}

int sbx_session_fork(struct sbx_session **ret_session, struct sbx_attachment **ret_attachment,
		     struct sbx_error *err)
{
	_cleanup_(ends_clear) struct ends ends = { -1, -1, -1 };

	int r = attachment_check_terminal(err);
	if (r >= 0)
		r = start_holder(&ends, err);
	if (r < 0)
		return r;

	_cleanup_free_ struct sbx_session *session = calloc(1, sizeof(*session));
	struct sbx_attachment *attachment = session ? attachment_new(&ends.attachment) : NULL;
	if (!attachment)
		return error_oom(err);

	pid_t pid = fork();
	if (pid == 0) {
		sbx_attachment_free(TAKE_PTR(attachment));
		move_to(ends.terminal);
		session->control = take_fd(&ends.control);
	} else {
		r = pid < 0 ? error_errno(err, negative_errno(), "cannot start a session")
			    : reap_first_child(pid, err);
	}
	if (r < 0) {
		sbx_attachment_free(attachment);
		return r;
	}
	*ret_session = pid == 0 ? TAKE_PTR(session) : NULL;
	*ret_attachment = attachment;
	return 0;
}

int sbx_session_publish(struct sbx_session *session, struct sbx_sandbox *sandbox,
			const struct sbx_command *command, struct sbx_error *err)
{
	_cleanup_(message_clear) struct message answer = { 0 };
	struct session_record record;

	int r = session_record_create(sandbox, &command->argv, &record, err);
	if (r < 0)
		return r;

	_cleanup_close_ int fd = record.fd, listener = record.listener;
	_cleanup_json_ json_t *request =
		json_pack("{ss si ss so}", "op", "publish", "number", (int)record.number, "label",
			  sandbox_label(&sandbox->spec), "dir", json_bytes(sandbox->spec.dir));
	r = message_send(session->control, request, (int[]){ fd, listener, sandbox->dir_fd }, 3);
	if (r >= 0)
		r = message_receive(session->control, &answer, NULL);
	if (r >= 0)
		return 0;

	session_record_remove(sandbox->dir_fd, record.number);
	return error_errno(err, r, "cannot publish the session");
}

int sbx_session_wait(struct sbx_session *session, int wake_fd, struct sbx_error *err)
{
	_cleanup_(message_clear) struct message answer = { 0 };
	_cleanup_json_ json_t *request = json_pack("{ss}", "op", "wait");
	struct pollfd fds[] = { { session->control, POLLIN, 0 }, { wake_fd, POLLIN, 0 } };

	int r = session->awaits_answer ? 0 : message_send(session->control, request, NULL, 0);
	while (r >= 0 && poll(fds, ARRAY_SIZE(fds), -1) < 0)
		r = errno == EINTR ? 0 : negative_errno();
	session->awaits_answer = r >= 0 && !fds[0].revents;
	if (session->awaits_answer)
		return 0;
	if (r >= 0)
		r = message_receive(session->control, &answer, NULL);
	return r < 0 ? error_errno(err, r, "the session has lost its terminal") : 1;
}

void sbx_session_finish(struct sbx_session *session, int status)
{
	if (!session)
		return;

	_cleanup_json_ json_t *request =
		json_pack("{ss si}", "op", "finish", "status", status & UINT8_MAX);
	message_send(session->control, request, NULL, 0);
	close(session->control);
	free(session);
}
