/* A host's own spawn step, with which the library works where no sandbox can run. */
#include "tests/unit/testing.h"

#include <signal.h>

#include "common/spawn.h"
#include "common/text.h"
#include "sbx.h"

struct fixture {
	struct sbx *sbx;
	struct sbx_options *options;
	struct sbx_sandbox *sandbox;
	struct sbx_command *command;
	struct sbx_result *result;
	int failure; /* what the spawn step returns instead of spawning */
};

static int spawn_directly(void *userdata, const struct sbx_spawn_request *request, pid_t *ret_pid)
{
	const struct fixture *fixture = userdata;
	const struct spawn spawn = {
		.argv = request->argv,
		.envp = request->envp,
		.fds = request->stdio,
		.fd_count = ARRAY_SIZE(request->stdio),
	};

	assert_string_equal(request->sandbox_id, sbx_sandbox_id(fixture->sandbox));
	assert_string_equal(request->cwd, "/workspace");
	assert_non_null(strstr(request->plan_json, "\"provider\""));
	return fixture->failure < 0 ? fixture->failure : spawn_program(&spawn, ret_pid, NULL);
}

static void fixture_open(struct fixture *fixture, struct scratch *scratch, const char *script)
{
	const char *const argv[] = { "/bin/sh", "-c", script, NULL };

	setenv("HOME", scratch_mkdir(scratch, "home"), true);
	unsetenv("XDG_CONFIG_HOME");
	assert_int_equal(sbx_open(scratch_path(scratch, "state"), &fixture->sbx, NULL), 0);
	sbx_set_spawner(fixture->sbx, spawn_directly, fixture);
	assert_int_equal(sbx_options_new(&fixture->options, NULL), 0);
	assert_int_equal(sbx_options_set(fixture->options, "empty", NULL, NULL), 0);
	assert_int_equal(sbx_options_set(fixture->options, "env", "GIVEN=yes", NULL), 0);
	assert_int_equal(sbx_create(fixture->sbx, fixture->options, NULL, 0, SBX_CREATE_OWNED,
				    &fixture->sandbox, NULL),
			 0);
	assert_int_equal(sbx_command_new(argv, &fixture->command, NULL), 0);
}

static void fixture_close(struct fixture *fixture)
{
	sbx_result_free(fixture->result);
	sbx_command_free(fixture->command);
	assert_int_equal(sbx_dispose(fixture->sandbox, 0, NULL), 0);
	sbx_sandbox_close(fixture->sandbox);
	sbx_options_free(fixture->options);
	sbx_close(fixture->sbx);
}

static int fixture_exec(struct fixture *fixture)
{
	return sbx_exec(fixture->sandbox, fixture->command, &fixture->result, NULL);
}

static void test_the_step_gets_the_streams_and_a_sanitized_environment(void **state)
{
	struct fixture fixture = { 0 };

	setenv("PRIVATE", "secret", true);
	fixture_open(&fixture, *state, "cat; echo $GIVEN$PRIVATE >&2; exit 3");
	assert_int_equal(sbx_command_set_input(fixture.command, "in", 2, NULL), 0);
	assert_int_equal(fixture_exec(&fixture), 0);
	assert_int_equal(sbx_result_exit_code(fixture.result), 3);
	assert_string_equal(sbx_result_output(fixture.result, SBX_STDOUT, NULL), "in");
	assert_string_equal(sbx_result_output(fixture.result, SBX_STDERR, NULL), "yes\n");
	fixture_close(&fixture);
}

static void test_the_steps_child_times_out(void **state)
{
	struct fixture fixture = { 0 };

	fixture_open(&fixture, *state, "exec sleep 100");
	assert_int_equal(sbx_command_set(fixture.command, "timeout", "50ms", NULL), 0);
	assert_int_equal(fixture_exec(&fixture), 0);
	assert_true(sbx_result_timed_out(fixture.result));
	fixture_close(&fixture);
}

static void test_the_steps_child_gets_signals(void **state)
{
	struct fixture fixture = { 0 };
	struct sbx_child *child = NULL;

	fixture_open(&fixture, *state, "exec sleep 100");
	assert_int_equal(sbx_spawn(fixture.sandbox, fixture.command, &child, NULL), 0);
	assert_int_equal(sbx_child_signal(child, SIGTERM), 0);
	assert_int_equal(sbx_child_wait(child, &fixture.result, NULL), 0);
	assert_int_equal(sbx_result_signal(fixture.result), SIGTERM);
	sbx_child_free(child);
	fixture_close(&fixture);
}

static void test_the_steps_failure_is_the_callers(void **state)
{
	struct fixture fixture = { .failure = -EMFILE };

	fixture_open(&fixture, *state, "true");
	assert_int_equal(fixture_exec(&fixture), -EMFILE);
	assert_null(fixture.result);
	fixture_close(&fixture);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_the_step_gets_the_streams_and_a_sanitized_environment),
		scratch_test(test_the_steps_child_times_out),
		scratch_test(test_the_steps_child_gets_signals),
		scratch_test(test_the_steps_failure_is_the_callers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
