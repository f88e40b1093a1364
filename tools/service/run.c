/* The library enforces the timeout and ends the whole tree; this file only waits and relays. */
#include "tools/service/run.h"

#include <poll.h>
#include <signal.h>

#include "tools/cli/handles.h"

enum {
	PIECE_BYTES = 64 << 10,
};

void cancellation_init(struct cancellation *cancellation)
{
	*cancellation = (struct cancellation){ 0 };
	pthread_mutex_init(&cancellation->mutex, NULL);
}

void cancellation_clear(struct cancellation *cancellation)
{
	pthread_mutex_destroy(&cancellation->mutex);
}

void cancellation_request(struct cancellation *cancellation)
{
	pthread_mutex_lock(&cancellation->mutex);
	cancellation->requested = true;
	if (cancellation->child)
		sbx_child_signal(cancellation->child, SIGKILL);
	pthread_mutex_unlock(&cancellation->mutex);
}

bool cancellation_is_requested(struct cancellation *cancellation)
{
	pthread_mutex_lock(&cancellation->mutex);
	bool requested = cancellation->requested;
	pthread_mutex_unlock(&cancellation->mutex);
	return requested;
}

/* Names the child that a request kills, or none. Returns whether one has come. */
static bool cancellation_aim(struct cancellation *cancellation, struct sbx_child *child)
{
	pthread_mutex_lock(&cancellation->mutex);
	bool requested = cancellation->requested;
	cancellation->child = child;
	pthread_mutex_unlock(&cancellation->mutex);
	return requested;
}

static int relay_output(struct sbx_child *child, const struct output_sink *sink)
{
	static const enum sbx_stream streams[] = { SBX_STDOUT, SBX_STDERR };
	_cleanup_close_ int out_fd = sbx_child_take_fd(child, SBX_STDOUT);
	_cleanup_close_ int err_fd = sbx_child_take_fd(child, SBX_STDERR);
	struct pollfd pipes[] = { { out_fd, POLLIN, 0 }, { err_fd, POLLIN, 0 } };
	_cleanup_free_ char *piece = malloc(PIECE_BYTES);
	int r = piece ? sink->started(sink->userdata) : -ENOMEM;

	while (r >= 0 && (pipes[0].fd >= 0 || pipes[1].fd >= 0)) {
		if (poll(pipes, ARRAY_SIZE(pipes), -1) < 0) {
			r = errno == EINTR ? 0 : negative_errno();
			continue;
		}
		for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(pipes); i++) {
			if (pipes[i].revents == 0)
				continue;

			ssize_t size = read(pipes[i].fd, piece, PIECE_BYTES);
			if (size > 0)
				r = sink->output(sink->userdata, streams[i], piece, (size_t)size);
			else if (size == 0)
				pipes[i].fd = -1;
			else if (errno != EINTR && errno != EAGAIN)
				r = negative_errno();
		}
	}
	return r;
}

static int follow(struct sbx_child *child, const struct output_sink *sink, struct sbx_result **ret,
		  struct sbx_error *err)
{
	int r = sink ? relay_output(child, sink) : 0;

	if (r < 0)
		return error_errno(err, r, "cannot pass the command's output on");
	return sbx_child_wait(child, ret, err);
}

int run_command(struct sbx_sandbox *sandbox, struct sbx_command *command,
		const struct output_sink *sink, struct cancellation *cancellation,
		struct sbx_result **ret, struct sbx_error *err)
{
	_cleanup_(sbx_child_freep) struct sbx_child *child = NULL;
	_cleanup_(sbx_result_freep) struct sbx_result *result = NULL;
	enum sbx_stdio output = sink ? SBX_STDIO_PIPE : SBX_STDIO_CAPTURE;

	sbx_command_set_stdio(command, SBX_STDOUT, output);
	sbx_command_set_stdio(command, SBX_STDERR, output);

	int r = sbx_spawn(sandbox, command, &child, err);
	if (r < 0)
		return r;

	if (!cancellation_aim(cancellation, child))
		r = follow(child, sink, &result, err);
	if (cancellation_aim(cancellation, NULL))
		return error_set(err, -ECANCELED, "the command was killed: its request has ended");
	if (r < 0)
		return r;

	*ret = TAKE_PTR(result);
	return 0;
}
