/* A child that the host's own spawn step started. Its timeout holds while the host waits for it. */
#include <limits.h>
#include <poll.h>
#include <signal.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/platform.h"
#include "common/spawn.h"
#include "launcher/api/command/command.h"
#include "launcher/state/capture.h"

static int replace_stream(int *stream, int fd)
{
	closep(stream);
	*stream = fd;
	return fd < 0 ? negative_errno() : 0;
}

static int open_streams(struct injected *injected, struct launch *launch)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(launch->streams); i++) {
		int *stream = &launch->streams[i];

		if (*stream < 0) {
			r = replace_stream(stream, open("/dev/null", O_RDWR | O_CLOEXEC));
		} else if (i > 0 && launch->modes[i] == STREAM_CAPTURE) {
			r = injected->output[i - 1] = open_anonymous_file();
			if (r >= 0)
				r = replace_stream(stream, fcntl(r, F_DUPFD_CLOEXEC, 3));
		}
	}
	return r;
}

int injected_start(struct sbx_child *child, const struct sbx_command *command,
		   struct launch *launch, struct sbx_error *err)
{
	const struct sbx *sbx = child->sandbox->sbx;
	_cleanup_free_ char *report = NULL;

	struct injected *injected = &child->injected;
	injected->started_ms = monotonic_ms();
	injected->timeout_ms = launch->timeout_ms;
	injected->max_output = command->max_output;

	int r = open_streams(injected, launch);
	if (r < 0)
		return error_errno(err, r, "cannot set up the command's streams");

	r = launch_preview(launch, command, &report, err);
	if (r < 0)
		return r;

	injected->step = TAKE_PTR(launch->step);
	const struct sbx_spawn_request request = {
		.sandbox_id = launch->spec->id,
		.argv = strv_items(&launch->argv),
		.envp = strv_items(&launch->env),
		.cwd = strv_env_get(&launch->env, "PWD"),
		.plan_json = report,
		.stdio = { launch->streams[0], launch->streams[1], launch->streams[2] },
	};
	r = sbx->spawner(sbx->spawner_data, &request, &child->pid);
	if (r < 0) {
		child->pid = 0;
		return error_errno(err, r, "the host's spawn step failed");
	}

	child->exit_fd = open_process_watch(child->pid);
	if (child->exit_fd < 0)
		return error_errno(err, child->exit_fd, "cannot watch what the spawn step started");
	return 0;
}

int injected_signal(struct sbx_child *child, int signo)
{
	if (__atomic_load_n(&child->injected.ended, __ATOMIC_SEQ_CST))
		return -ESRCH;
	return kill(child->pid, signo) < 0 ? negative_errno() : 0;
}

/* Returns false if the time ran out first. */
static bool await_exit(const struct sbx_child *child)
{
	const struct injected *injected = &child->injected;
	struct pollfd watch = { child->exit_fd, POLLIN, 0 };

	while (child->exit_fd >= 0) {
		uint64_t spent = monotonic_ms() - injected->started_ms;
		uint64_t left = spent < injected->timeout_ms ? injected->timeout_ms - spent : 0;

		if (poll(&watch, 1,
			 !injected->timeout_ms ? -1
			 : left > INT_MAX      ? INT_MAX
					       : (int)left) > 0)
			break;
		if (injected->timeout_ms && left == 0)
			return false;
	}
	return true;
}

static int move_to_capture(int from, struct capture *capture)
{
	char data[16 << 10];
	ssize_t n;

	while ((n = pread_full(from, data, sizeof(data), capture->header.total)) > 0) {
		int r = capture_write(capture, data, (size_t)n);
		if (r < 0)
			return r;
	}
	return (int)n;
}

int injected_wait(struct sbx_child *child, struct sbx_error *err)
{
	struct injected *injected = &child->injected;
	bool timed_out = !await_exit(child);

	if (timed_out)
		injected_signal(child, SIGKILL);
	__atomic_store_n(&injected->ended, true, __ATOMIC_SEQ_CST);

	int status = spawn_wait(child->pid), r = status;
	for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(injected->output); i++)
		if (injected->output[i] >= 0)
			r = move_to_capture(
				injected->output[i],
				&(struct capture){ child->captures[i],
						   .header.limit = injected->max_output });
	if (r < 0)
		return error_errno(err, r, "cannot learn how the command ended");

	child->outcome = outcome_new(child->sandbox->spec.id, injected->step, status, timed_out,
				     monotonic_ms() - injected->started_ms);
	return child->outcome ? 0 : error_oom(err);
}
