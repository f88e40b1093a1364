/* Starting a program that is not our child. */
#include "tests/unit/testing.h"

#include <sys/wait.h>

#include "common/file.h"
#include "common/platform.h"
#include "common/spawn.h"

static void assert_no_child(void)
{
	assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
	assert_int_equal(errno, ECHILD);
}

static void test_a_detached_program_runs_on_and_is_no_child(void **state)
{
	_cleanup_buffer_ struct buffer answer = { 0 };
	int pair[2];

	(void)state;
	assert_int_equal(open_socket_pair(pair), 0);

	const struct spawn spawn = {
		.argv = (const char *[]){ "/bin/sh", "-c", "read word; echo got $word", NULL },
		.fds = (const int[]){ pair[1], pair[1] },
		.fd_count = 2,
	};
	assert_int_equal(spawn_program(&spawn, NULL, NULL), 0);
	close(pair[1]);
	assert_no_child();

	assert_int_equal(write_all(pair[0], "it\n", 3), 0);
	assert_int_equal(read_all(pair[0], SIZE_MAX, &answer), 0);
	assert_string_equal(answer.data, "got it\n");
	close(pair[0]);
}

static void test_a_detached_program_that_cannot_start_is_reported(void **state)
{
	const struct spawn spawn = { .argv = (const char *[]){ "/dev/null/program", NULL } };

	(void)state;
	assert_int_equal(spawn_program(&spawn, NULL, NULL), -ENOTDIR);
	assert_no_child();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_detached_program_runs_on_and_is_no_child),
		cmocka_unit_test(test_a_detached_program_that_cannot_start_is_reported),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
