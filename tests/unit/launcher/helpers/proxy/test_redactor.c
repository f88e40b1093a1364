/* What waits in the redactor, and for how long. */
#include <string.h>

#include "launcher/helpers/proxy/redactor.h"
#include "tests/unit/testing.h"

#define SECRET "made-up-key"

static void expect(struct redactor *redactor, const char *input, enum redactor_moment moment,
		   const char *output)
{
	_cleanup_buffer_ struct buffer out = { 0 };

	redactor_put(redactor, input, strlen(input));
	redactor_take(redactor, redactor_ready(redactor, moment), &out);
	assert_string_equal(out.data ? out.data : "", output);
}

static void test_what_waits_does_not_tell_a_right_guess(void **state)
{
	_cleanup_(redactor_clear) struct redactor right = { 0 }, wrong = { 0 };

	(void)state;
	redactor_add_secret(&right, SECRET);
	redactor_add_secret(&wrong, SECRET);
	expect(&right, "a guess: made-up", REDACTOR_FLOWING, "a gues");
	expect(&wrong, "a guess: made-in", REDACTOR_FLOWING, "a gues");
	expect(&right, "\n", REDACTOR_FLOWING, "s: made-up\n");
}

static void test_pause_lets_go_of_all_but_a_secrets_start(void **state)
{
	_cleanup_(redactor_clear) struct redactor redactor = { 0 };

	(void)state;
	redactor_add_secret(&redactor, SECRET);
	expect(&redactor, "one made-up", REDACTOR_PAUSED, "one ");
	expect(&redactor, "-key, two ma", REDACTOR_PAUSED, "***********, two ma");
	expect(&redactor, "de-up-key, made-up", REDACTOR_ENDED, "*********, made-up");
}

static void test_short_value_is_left_alone(void **state)
{
	_cleanup_(redactor_clear) struct redactor redactor = { 0 };

	(void)state;
	redactor_add_secret(&redactor, "true");
	expect(&redactor, "{\"ok\": true}", REDACTOR_FLOWING, "{\"ok\": true}");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_what_waits_does_not_tell_a_right_guess),
		cmocka_unit_test(test_pause_lets_go_of_all_but_a_secrets_start),
		cmocka_unit_test(test_short_value_is_left_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
