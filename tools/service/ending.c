/* A thread takes the signals, so there is no handler, and no library call is ever interrupted. */
#include "tools/service/ending.h"

#include <pthread.h>
#include <signal.h>

#include "common/platform.h"

struct watch {
	sigset_t signals;
	int fd;
};

static void *wait_for_signal(void *userdata)
{
	_cleanup_free_ struct watch *watch = userdata;
	int signo;

	sigwait(&watch->signals, &signo);
	close(watch->fd);
	return NULL;
}

int ending_watch(int *ret_fd, struct sbx_error *err)
{
	_cleanup_free_ struct watch *watch = malloc(sizeof(*watch));
	struct sigaction hangup;
	pthread_t thread;
	int fds[2];

	int r = watch ? open_pipe(fds) : -ENOMEM;
	if (r < 0)
		return error_errno(err, r, "cannot watch for signals");

	watch->fd = fds[1];
	sigemptyset(&watch->signals);
	sigaddset(&watch->signals, SIGTERM);
	sigaddset(&watch->signals, SIGINT);
	/* Under nohup it is ignored, and blocking it would bring it back. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&watch->signals, SIGHUP);
	pthread_sigmask(SIG_BLOCK, &watch->signals, NULL);

	r = -pthread_create(&thread, NULL, wait_for_signal, watch);
	if (r < 0) {
		close(fds[0]);
		close(fds[1]);
		return error_errno(err, r, "cannot watch for signals");
	}
	TAKE_PTR(watch);
	pthread_detach(thread);
	*ret_fd = fds[0];
	return 0;
}
