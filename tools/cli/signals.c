/*
 * A thread waits for the blocked signals, and writes each one's number to a socket. So there is no
 * handler, and no library call is ever interrupted. signals_take_over() sends a byte the other way.
 */
#include "tools/cli/signals.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>

#include "common/file.h"
#include "common/platform.h"

enum {
	GRACE_MS = 2000,
};

static sigset_t watched_signals(void)
{
	static const int candidates[] = { SIGTERM, SIGINT, SIGHUP, SIGQUIT };
	struct sigaction action;
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(candidates); i++)
		if (sigaction(candidates[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&signals, candidates[i]);
	return signals;
}

static void *report_signals(void *socket)
{
	const sigset_t signals = watched_signals();
	int fd = *(int *)socket;
	int signo;

	free(socket);
	while (sigwait(&signals, &signo) == 0 && write_all(fd, &signo, sizeof(signo)) >= 0) {
		struct pollfd take_over = { .fd = fd, .events = POLLIN };

		if (poll(&take_over, 1, GRACE_MS) == 0) {
			pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
			(void)raise(signo);
		}
	}
	return NULL;
}

int signals_watch(struct sbx_error *err)
{
	const sigset_t signals = watched_signals();
	pthread_t thread;
	int fds[2];

	_cleanup_free_ int *their_end = malloc(sizeof(*their_end));
	if (!their_end)
		return error_oom(err);

	int r = open_socket_pair(fds);
	if (r < 0)
		return error_errno(err, r, "cannot watch for signals");

	*their_end = fds[1];
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	r = pthread_create(&thread, NULL, report_signals, their_end);
	if (r != 0) {
		close(fds[0]);
		close(fds[1]);
		return error_errno(err, -r, "cannot watch for signals");
	}
	their_end = NULL;
	pthread_detach(thread);
	return fds[0];
}

void signals_take_over(int watch)
{
	(void)write_all(watch, "", 1);
}

static int next_signal(int watch, int fd, int timeout_ms)
{
	struct pollfd fds[] = { { .fd = watch, .events = POLLIN }, { .fd = fd, .events = POLLIN } };
	int signo;

	while (poll(fds, ARRAY_SIZE(fds), timeout_ms) < 0 && errno == EINTR)
		continue;
	if (!fds[0].revents || read_full(watch, &signo, sizeof(signo)) != sizeof(signo))
		return 0;
	return signo;
}

int signals_take(int watch)
{
	return next_signal(watch, -1, 0);
}

int signals_wait(int watch, int fd)
{
	return next_signal(watch, fd, -1);
}
