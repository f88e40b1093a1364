/* Where the product would keep a sanitizer from reporting, or a sanitizer the product from working.
 */
#include <errno.h>
#include <glob.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "tests/instruments/instruments.h"

WRAPS(_exit);
WRAPS(clone);
WRAPS(fork);
WRAPS(pthread_sigmask);

/* A thread that blocks these dies of a bad address with no report. */
int __wrap_pthread_sigmask(int how, const sigset_t *signals, sigset_t *ret_before)
{
	if (!signals || how == SIG_UNBLOCK)
		return __real_pthread_sigmask(how, signals, ret_before);

	sigset_t fewer = *signals;
	sigdelset(&fewer, SIGSEGV);
	sigdelset(&fewer, SIGBUS);
	sigdelset(&fewer, SIGFPE);
	sigdelset(&fewer, SIGILL);
	return __real_pthread_sigmask(how, &fewer, ret_before);
}

/*
 * TSan takes any clone() for a fork, and if memory is shared it then ignores all that the parent
 * does. It does not know glibc's other name. Our one caller passes no more arguments than these.
 */
int __wrap_clone(int (*run)(void *), void *stack, int flags, void *data, ...)
{
	extern __typeof__(clone) __clone;

	return __clone(run, stack, flags, data);
}

/* Whether it was forked from a process with threads, whose memory would then look leaked. */
static bool has_lost_threads;

pid_t __wrap_fork(void)
{
#ifdef __SANITIZE_THREAD__
	/* TSan's fork() starts a thread in the child, which could then join no namespace. */
	pid_t pid = _Fork();
#else
	pid_t pid = __real_fork();
#endif
	has_lost_threads |= pid == 0 && !__libc_single_threaded;
	return pid;
}

#ifdef __SANITIZE_ADDRESS__
void __lsan_do_leak_check(void);
int __lsan_is_turned_off(void);

static bool children_get_other_pids(void)
{
	struct stat own, theirs;

	return stat("/proc/self/ns/pid", &own) < 0 ||
	       stat("/proc/self/ns/pid_for_children", &theirs) < 0 || own.st_ino != theirs.st_ino;
}

/* Called before a leak check, which needs a child that can trace this process. */
__attribute__((visibility("default"))) int __lsan_is_turned_off(void)
{
	struct sigevent death = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
	timer_t timer;

	/* The check waits for ever if a SIGCONT, as from a terminal's hang-up, cancels its SIGSTOP.
	 */
	if (timer_create(CLOCK_MONOTONIC, &death, &timer) == 0)
		timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_sec = 15 }, NULL);
	return has_lost_threads || strcmp(program_invocation_short_name, "sbx-screen") == 0 ||
	       children_get_other_pids();
}

/*
 * One of them is the caller. A prefetch thread that waits for a worker which was stopped first
 * never stops.
 */
static size_t count_busy_threads(void)
{
	size_t count = 0;
	glob_t found;

	if (glob("/proc/self/task/*/wchan", 0, NULL, &found) != 0)
		return 0;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		FILE *file = fopen(found.gl_pathv[i], "re");
		char place[64];

		if (file && fgets(place, sizeof(place), file))
			count += strcmp(place, "0") == 0 || strstr(place, "request_wait_answer");
		if (file)
			fclose(file);
	}
	globfree(&found);
	return count;
}
#endif

/* The keeper, the proxy and the supervisor run no exit handlers, and the leak check is one. */
void __wrap__exit(int status)
{
#ifdef __SANITIZE_ADDRESS__
	for (int tries = 0; tries < 1000 && count_busy_threads() > 1; tries++)
		sleep_ms(1);
	__lsan_do_leak_check();
#endif
	__real__exit(status);
}
