/* The macOS build's poll(), over a stand-in for Apple's. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#include "common/cleanup.h"
#include "common/poll_darwin.h"
#include "tests/unit/testing.h"

static bool is_device(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && S_ISCHR(status.st_mode);
}

/* Takes the C library's place in this program, and refuses every device. */
int poll(struct pollfd *fds, nfds_t nfds, int timeout)
{
	int ready = 0;

	(void)timeout;
	assert_true(ppoll(fds, nfds, &(struct timespec){ 0 }, NULL) >= 0);
	for (nfds_t i = 0; i < nfds; i++) {
		if (is_device(fds[i].fd))
			fds[i].revents = POLLNVAL;
		ready += fds[i].revents != 0;
	}
	return ready;
}

static int open_master(int *ret_terminal)
{
	int master = posix_openpt(O_RDWR | O_NOCTTY);

	assert_true(master >= 0 && unlockpt(master) == 0);
	*ret_terminal = open(ptsname(master), O_RDWR | O_NOCTTY);
	assert_true(*ret_terminal >= 0);
	return master;
}

static void test_a_terminal_is_readable_once_it_has_a_line(void **state)
{
	_cleanup_close_ int terminal = -1, master = open_master(&terminal);
	struct pollfd fds[] = { { terminal, POLLIN, 0 }, { -1, POLLIN, 0 }, { master, 0, 0 } };

	(void)state;
	assert_int_equal(poll_with_devices(fds, 3, 1), 0);
	assert_int_equal(fds[0].revents, 0);
	assert_int_equal(write(master, "x\n", 2), 2);
	assert_int_equal(poll_with_devices(fds, 3, -1), 1);
	assert_int_equal(fds[0].revents, POLLIN);
}

static void test_a_device_gets_only_the_events_asked_for(void **state)
{
	_cleanup_close_ int null = open("/dev/null", O_RDWR);
	struct pollfd fds[] = { { null, POLLIN, 0 }, { null, POLLOUT, 0 }, { null, 0, 0 } };

	(void)state;
	assert_int_equal(poll_with_devices(fds, 3, -1), 2);
	assert_int_equal(fds[0].revents, POLLIN);
	assert_int_equal(fds[1].revents, POLLOUT);
}

static void test_hang_ups_and_closed_descriptors_show_beside_a_quiet_device(void **state)
{
	_cleanup_close_ int terminal = -1, master = open_master(&terminal);
	int ends[2];

	(void)state;
	assert_int_equal(pipe(ends), 0);
	close(ends[1]);

	struct pollfd fds[] = { { master, POLLIN, 0 }, { ends[0], 0, 0 }, { ends[1], POLLIN, 0 } };
	assert_int_equal(poll_with_devices(fds, 3, -1), 2);
	assert_int_equal(fds[1].revents, POLLHUP);
	assert_int_equal(fds[2].revents, POLLNVAL);
	close(ends[0]);
}

static void on_alarm(int signo)
{
	(void)signo;
}

static void test_an_interrupted_wait_has_no_events(void **state)
{
	_cleanup_close_ int terminal = -1, master = open_master(&terminal);
	struct pollfd quiet = { master, POLLIN, 0 };

	(void)state;
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 10000 }, { 0, 10000 } }, NULL);
	int ready = poll_with_devices(&quiet, 1, -1), number = errno;
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);

	assert_int_equal(ready, -1);
	assert_int_equal(number, EINTR);
	assert_int_equal(quiet.revents, 0);
}

static void test_a_descriptor_past_fd_setsize_is_served(void **state)
{
	_cleanup_close_ int null = open("/dev/null", O_RDWR);
	struct rlimit limit;

	(void)state;
	assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
	limit.rlim_cur = limit.rlim_max;
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);

	_cleanup_close_ int high = fcntl(null, F_DUPFD, FD_SETSIZE + 7);
	struct pollfd entry = { high, POLLIN | POLLOUT, 0 };
	assert_true(high >= 0);
	assert_int_equal(poll_with_devices(&entry, 1, -1), 1);
	assert_int_equal(entry.revents, POLLIN | POLLOUT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_terminal_is_readable_once_it_has_a_line),
		cmocka_unit_test(test_a_device_gets_only_the_events_asked_for),
		cmocka_unit_test(test_hang_ups_and_closed_descriptors_show_beside_a_quiet_device),
		cmocka_unit_test(test_an_interrupted_wait_has_no_events),
		cmocka_unit_test(test_a_descriptor_past_fd_setsize_is_served),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
