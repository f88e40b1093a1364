/*
 * A thread waits for the blocked signals, and writes each one's number to a socket. So there is no
 * handler, and no system call is ever interrupted. It also makes the signal pending again until it
 * is taken, which is how an apply, in any thread, knows to roll back. Replies go the other way.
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

enum watch_reply {
	REPLY_TAKEN = 1 << 0,	    /* to each signal */
	REPLY_TAKING_OVER = 1 << 1, /* once */
};

static void send_reply(int watch, enum watch_reply reply)
{
	(void)write_all(watch, &(uint8_t){ reply }, 1);
}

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
	uint8_t replies = 0, reply;
	int signo;

	free(socket);
	while (sigwait(&signals, &signo) == 0 && kill(getpid(), signo) == 0 &&
	       write_all(fd, &signo, sizeof(signo)) >= 0) {
		for (replies &= REPLY_TAKING_OVER; replies != (REPLY_TAKEN | REPLY_TAKING_OVER);) {
			struct pollfd watch = { .fd = fd, .events = POLLIN };

			if (!(replies & REPLY_TAKING_OVER) && poll(&watch, 1, GRACE_MS) == 0) {
				pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
				(void)raise(signo);
			}
			if (read_full(fd, &reply, 1) != 1)
				return NULL;
			replies |= reply;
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
	send_reply(watch, REPLY_TAKING_OVER);
}

static int next_signal(int watch, int fd, int timeout_ms)
{
	struct pollfd fds[] = { { .fd = watch, .events = POLLIN }, { .fd = fd, .events = POLLIN } };
	int signo;

	while (poll(fds, ARRAY_SIZE(fds), timeout_ms) < 0 && errno == EINTR)
		continue;
	if (!fds[0].revents || read_full(watch, &signo, sizeof(signo)) != sizeof(signo))
		return 0;

	sigset_t pending;
	sigemptyset(&pending);
	sigaddset(&pending, signo);
	sigwait(&pending, &signo);
	send_reply(watch, REPLY_TAKEN);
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
