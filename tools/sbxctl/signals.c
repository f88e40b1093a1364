/* A thread waits for the blocked signals, and writes each one's number to a pipe. */
#include "tools/sbxctl/signals.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>

#include "common/file.h"
#include "common/platform.h"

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

static void *report_signals(void *pipe_end)
{
	const sigset_t signals = watched_signals();
	int fd = *(int *)pipe_end;
	int signo;

	free(pipe_end);
	while (sigwait(&signals, &signo) == 0 && write_all(fd, &signo, sizeof(signo)) >= 0)
		continue;
	return NULL;
}

int signals_watch(struct sbx_error *err)
{
	const sigset_t signals = watched_signals();
	pthread_t thread;
	int fds[2];

	_cleanup_free_ int *pipe_end = malloc(sizeof(*pipe_end));
	if (!pipe_end)
		return error_oom(err);

	int r = open_pipe(fds);
	if (r < 0)
		return error_errno(err, r, "cannot watch for signals");

	*pipe_end = fds[1];
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	r = pthread_create(&thread, NULL, report_signals, pipe_end);
	if (r != 0) {
		close(fds[0]);
		close(fds[1]);
		return error_errno(err, -r, "cannot watch for signals");
	}
	pipe_end = NULL;
	pthread_detach(thread);
	return fds[0];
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
