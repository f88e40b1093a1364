/* Starting a command for a caller who waits for it, signalling it, and waiting. */
#include "launcher/api/command/command.h"
#include "launcher/state/agent_home.h"

#include <signal.h>
#include <string.h>

#include "common/file.h"
#include "common/platform.h"

enum {
	CAPTURED_TIMEOUT_MS = 300 * 1000,
};

DEFINE_CLEANUP(struct sbx_child *, sbx_child_free)

int child_open_input(const struct sbx_command *command, struct launch *launch,
		     struct sbx_error *err)
{
	const struct buffer *input = &command->input;
	int *fd = &launch->streams[SBX_STDIN];

	launch->modes[SBX_STDIN] = STREAM_RELAY;
	if (input->size > 0 && (*fd = open_file_holding(input->data, input->size)) < 0)
		return error_errno(err, *fd, "cannot hold the command's input");
	return 0;
}

static int open_stream(struct sbx_child *child, const struct sbx_command *command,
		       struct launch *launch, int stream, enum sbx_stdio how, struct sbx_error *err)
{
	int *theirs = &launch->streams[stream], ends[2], r = 0;

	launch->modes[stream] = STREAM_RELAY;
	if (how == SBX_STDIO_INHERIT) {
		*theirs = fcntl(stream, F_DUPFD_CLOEXEC, SUPERVISOR_FD_COUNT);
		r = *theirs < 0 && errno != EBADF ? negative_errno() : 0;
	} else if (how == SBX_STDIO_PIPE) {
		launch->modes[stream] = STREAM_DIRECT;
		r = open_pipe(ends);
		if (r == 0) {
			*theirs = ends[stream != SBX_STDIN];
			child->pipes[stream] = ends[stream == SBX_STDIN];
		}
	} else if (stream == SBX_STDIN) {
		return child_open_input(command, launch, err);
	} else {
		launch->modes[stream] = STREAM_CAPTURE;
		r = child->captures[stream - 1] = open_anonymous_file();
		if (r >= 0 && (*theirs = fcntl(r, F_DUPFD_CLOEXEC, SUPERVISOR_FD_COUNT)) < 0)
			r = negative_errno();
	}
	return r < 0 ? error_errno(err, r, "cannot set up the command's streams") : 0;
}

static int start_supervised(struct sbx_child *child, const struct sbx_command *command,
			    struct launch *launch, struct sbx_error *err)
{
	/*
	 * Only such a command comes from our own command line. A server's client must neither get
	 * our descriptors nor learn which paths the host has.
	 */
	bool is_ours = command->stdio[SBX_STDIN] == SBX_STDIO_INHERIT;

	if (command->refusal_prefix && command->stdio[SBX_STDERR] == SBX_STDIO_INHERIT &&
	    !(launch->refusal_prefix = strdup(command->refusal_prefix)))
		return error_oom(err);

	int r = is_ours ? named_fds_collect(command, launch, err) : 0;
	if (r == 0)
		r = child->exit_fd =
			launch_start(child->sandbox, command, launch, &child->pid, err);
	child->command_pid = launch->command_pid;
	if (r >= 0 && is_ours && launch->build_root)
		child->missing_paths = missing_paths_new(launch);
	return r;
}

static int start(struct sbx_sandbox *sandbox, const struct sbx_command *command, bool capture,
		 struct sbx_child **ret, struct sbx_error *err)
{
	_cleanup_(launch_clear) struct launch launch = launch_new(&sandbox->spec);
	int r = 0;

	_cleanup_(sbx_child_freep) struct sbx_child *child = malloc(sizeof(*child));
	if (!child)
		return error_oom(err);
	*child = (struct sbx_child){
		.sandbox = sandbox,
		.exit_fd = -1,
		.pipes = { -1, -1, -1 },
		.terminal = -1,
		.captures = { -1, -1 },
		.is_injected = sandbox->sbx->spawner != NULL,
		.injected.output = { -1, -1 },
		.mutex = PTHREAD_MUTEX_INITIALIZER,
	};

	launch.timeout_ms = command->timeout_ms ?: (capture ? CAPTURED_TIMEOUT_MS : 0);
	if (command->has_terminal && !capture)
		r = own_terminal_open(child, command, &launch, err);
	for (int i = 0; r == 0 && !launch.has_own_terminal && i < 3; i++) {
		enum sbx_stdio how = command->stdio[i];

		r = open_stream(child, command, &launch, i,
				capture && how == SBX_STDIO_PIPE ? SBX_STDIO_CAPTURE : how, err);
	}
	if (r == 0 && child->is_injected)
		r = injected_start(child, command, &launch, err);
	else if (r == 0)
		r = start_supervised(child, command, &launch, err);
	if (r < 0)
		return r;

	*ret = TAKE_PTR(child);
	return 0;
}

int sbx_spawn(struct sbx_sandbox *sandbox, const struct sbx_command *command,
	      struct sbx_child **ret, struct sbx_error *err)
{
	return start(sandbox, command, false, ret, err);
}

int sbx_exec(struct sbx_sandbox *sandbox, const struct sbx_command *command,
	     struct sbx_result **ret, struct sbx_error *err)
{
	_cleanup_(sbx_child_freep) struct sbx_child *child = NULL;

	int r = start(sandbox, command, true, &child, err);
	return r < 0 ? r : sbx_child_wait(child, ret, err);
}

int sbx_spawn_scratch(struct sbx *sbx, const struct sbx_options *options,
		      const struct sbx_command *command, struct sbx_child **ret,
		      struct sbx_error *err)
{
	_cleanup_(sandbox_freep) struct sbx_sandbox *sandbox = NULL;

	int r = sbx_create(sbx, options, NULL, 0, SBX_CREATE_OWNED | SBX_CREATE_DISCARD, &sandbox,
			   err);
	if (r < 0)
		return r;

	r = start(sandbox, command, false, ret, err);
	if (r < 0) {
		sbx_dispose(sandbox, 0, NULL);
		return r;
	}

	(*ret)->sandbox = TAKE_PTR(sandbox);
	(*ret)->scratch = true;
	return 0;
}

struct sbx_sandbox *sbx_child_sandbox(const struct sbx_child *child)
{
	return child->sandbox;
}

int sbx_child_take_fd(struct sbx_child *child, enum sbx_stream stream)
{
	if ((size_t)stream >= ARRAY_SIZE(child->pipes))
		return -EBADF;

	int fd = __atomic_exchange_n(&child->pipes[stream], -1, __ATOMIC_SEQ_CST);
	return fd < 0 ? -EBADF : fd;
}

int sbx_child_pid(const struct sbx_child *child)
{
	return child->command_pid;
}

int sbx_child_exit_fd(const struct sbx_child *child)
{
	return child->exit_fd;
}

/* Keeps errno, since it may be called from a signal handler. */
static int send_signal(struct sbx_child *child, uint8_t signo)
{
	int saved = errno;
	int r = child->is_injected
			? injected_signal(child, signo == SUPERVISOR_KILL ? SIGKILL : signo)
			: supervisor_signal(child->exit_fd, signo);

	errno = saved;
	return r;
}

int sbx_child_signal(struct sbx_child *child, int signo)
{
	return signo <= 0 || signo >= NSIG ? -EINVAL : send_signal(child, (uint8_t)signo);
}

static void wait_for_supervisor(struct sbx_child *child)
{
	supervisor_wait(child->exit_fd, child->pid, &child->outcome, &child->failure);
	agent_login_collect(child->sandbox);
	if (child->missing_paths &&
	    json_integer_value(json_object_get(child->outcome, "exit_code")))
		missing_paths_add_hints(child->missing_paths,
					json_object_get(child->outcome, "hints"));
}

static void finish(struct sbx_child *child)
{
	pthread_mutex_lock(&child->mutex);
	if (!child->reaped && child->is_injected)
		injected_wait(child, &child->failure);
	else if (!child->reaped)
		wait_for_supervisor(child);
	child->reaped = true;
	pthread_mutex_unlock(&child->mutex);
}

int sbx_child_wait(struct sbx_child *child, struct sbx_result **ret, struct sbx_error *err)
{
	finish(child);
	if (!child->outcome)
		return error_set(err, child->failure.code, "%s",
				 sbx_error_message(&child->failure));
	return ret ? result_new(child->outcome, child->captures, ret, err) : 0;
}

int sbx_child_kill(struct sbx_child *child, struct sbx_error *err)
{
	send_signal(child, SUPERVISOR_KILL);
	finish(child);
	return child->scratch ? sbx_dispose(child->sandbox, 0, err) : 0;
}

void sbx_child_free(struct sbx_child *child)
{
	if (!child)
		return;

	for (size_t i = 0; i < ARRAY_SIZE(child->pipes); i++)
		closep(&child->pipes[i]);
	closep(&child->terminal);
	if (child->pid > 0)
		sbx_child_kill(child, NULL);
	if (child->scratch)
		sbx_sandbox_close(child->sandbox);

	for (size_t i = 0; i < ARRAY_SIZE(child->captures); i++) {
		closep(&child->captures[i]);
		closep(&child->injected.output[i]);
	}
	missing_paths_free(child->missing_paths);
	free(child->injected.step);
	closep(&child->exit_fd);
	json_decref(child->outcome);
	sbx_error_clear(&child->failure);
	pthread_mutex_destroy(&child->mutex);
	free(child);
}
