/* The loop over a command's two streams, and the kill from another thread. */
#include "tools/service/child.h"

#include <poll.h>
#include <signal.h>

#include "common/cleanup.h"
#include "common/error.h"

enum {
	PIECE_BYTES = 64 << 10,
};

int relay_output(int stdout_fd, int stderr_fd, sbx_output_fn *write, void *userdata)
{
	static const enum sbx_stream streams[] = { SBX_STDOUT, SBX_STDERR };
	struct pollfd pipes[] = { { stdout_fd, POLLIN, 0 }, { stderr_fd, POLLIN, 0 } };
	char piece[PIECE_BYTES];
	int r = 0;

	while (r >= 0 && (pipes[0].fd >= 0 || pipes[1].fd >= 0)) {
		if (poll(pipes, ARRAY_SIZE(pipes), -1) < 0) {
			r = errno == EINTR ? 0 : negative_errno();
			continue;
		}
		for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(pipes); i++) {
			if (pipes[i].revents == 0)
				continue;

			/* A terminal ends with an error, not with 0. */
			ssize_t size = read(pipes[i].fd, piece, sizeof(piece));
			if (size > 0)
				r = write(userdata, streams[i], piece, (size_t)size);
			else if (size == 0 || (errno != EINTR && errno != EAGAIN))
				pipes[i].fd = -1;
		}
	}
	return r;
}

void cancellation_request(struct cancellation *cancellation)
{
	pthread_mutex_lock(&cancellation->mutex);
	cancellation->requested = true;
	if (cancellation->child)
		sbx_child_signal(cancellation->child, SIGKILL);
	pthread_mutex_unlock(&cancellation->mutex);
}

bool cancellation_set_child(struct cancellation *cancellation, struct sbx_child *child)
{
	pthread_mutex_lock(&cancellation->mutex);
	bool requested = cancellation->requested;
	cancellation->child = child;
	pthread_mutex_unlock(&cancellation->mutex);
	return requested;
}
