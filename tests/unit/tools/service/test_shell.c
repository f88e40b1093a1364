/* What `serve` and `mcp` make of a request to run something. */
#include "tests/unit/testing.h"

#include "common/text.h"
#include "tools/service/shell.h"

static void assert_words(const char *line, const char *wanted)
{
	_cleanup_strv_ struct strv words = { 0 };
	_cleanup_buffer_ struct buffer shown = { 0 };

	assert_int_equal(words_split(line, &words, NULL), 0);
	STRV_FOREACH(word, &words)
		buffer_printf(&shown, "<%s>", word);
	assert_string_equal(shown.data ? shown.data : "", wanted);
}

static void test_words_are_those_of_a_shell(void **state)
{
	static const char *const lines[] = {
		"a  b\tc",   "'a b' \"c d\"",	  "a'b'\"c\"d",	     "'' \"\" x''",
		"a\\ b \\'", "'\\' \"\\\\\\\"\"", "\"\\n \\$ \\`\"", "a\\\nb \\\n c \"d\\\ne\"",
		"'a\nb' é",
	};

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		assert_words(lines[i], scratch_shell(*state, "printf '<%%s>' %s", lines[i]));
}

static void test_nothing_is_expanded(void **state)
{
	(void)state;
	assert_words("$A `b` * ~ ; | #c\nd", "<$A><`b`><*><~><;><|><#c><d>");
	assert_words(" \t\r\n", "");
}

static void test_unfinished_quoting_is_refused(void **state)
{
	static const char *const lines[] = { "'a", "\"a", "a\\", "\"a\\\"", "\"a\\" };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
		_cleanup_strv_ struct strv words = { 0 };

		assert_int_equal(words_split(lines[i], &words, NULL), -EINVAL);
	}
}

static void test_timeouts_are_clamped_at_both_ends(void **state)
{
	struct shell shell = { .default_timeout_ms = 10,
			       .max_timeout_ms = 30,
			       .max_bg_timeout_ms = 90 };

	(void)state;
	assert_int_equal(shell_timeout_ms(&shell, SHELL_FOREGROUND, 0), 10);
	assert_int_equal(shell_timeout_ms(&shell, SHELL_FOREGROUND, 20), 20);
	assert_int_equal(shell_timeout_ms(&shell, SHELL_FOREGROUND, UINT64_MAX), 30);
	assert_int_equal(shell_timeout_ms(&shell, SHELL_BACKGROUND, 0), 90);
	assert_int_equal(shell_timeout_ms(&shell, SHELL_BACKGROUND, 60), 60);
	assert_int_equal(shell_timeout_ms(&shell, SHELL_BACKGROUND, 91), 90);
	shell.default_timeout_ms = 31;
	assert_int_equal(shell_timeout_ms(&shell, SHELL_FOREGROUND, 0), 30);
	shell.max_timeout_ms = 0;
	assert_int_equal(shell_timeout_ms(&shell, SHELL_FOREGROUND, 0), 1);
}

static int check_request(const char *section, const char *request)
{
	_cleanup_json_ json_t *config = json_loads(section, 0, NULL);
	_cleanup_json_ json_t *json = NULL;
	_cleanup_(shell_clear) struct shell shell = { 0 };
	_cleanup_strv_ struct strv argv = { 0 };

	assert_int_equal(shell_load(config, &shell, NULL), 0);
	assert_int_equal(fields_parse(request, strlen(request), &json, NULL), 0);

	int r = fields_check(FIELDS(SHELL_REQUEST_FIELDS), json, NULL);
	return r < 0 ? r : shell_check_request(&shell, json, &argv, NULL);
}

static void test_only_an_allowlist_keeps_the_loaders_variables_out(void **state)
{
	static const char *const requests[] = {
		"{\"command\": \"ls\", \"env\": {\"PATH\": \".\"}}",
		"{\"command\": \"ls\", \"env\": {\"LD_AUDIT\": \"x\"}}",
		"{\"command\": \"ls\", \"env\": {\"DYLD_INSERT_LIBRARIES\": \"x\"}}",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		assert_int_equal(check_request("{\"allowlist\": [\"ls\"]}", requests[i]), -EPERM);
		assert_int_equal(check_request("{\"allowlist\": []}", requests[i]), 0);
	}
	assert_int_equal(check_request("{}", "{\"command\": \"ls\", \"env\": {\"PATH=.:\": \"\"}}"),
			 -EINVAL);
}

static void test_a_nul_cannot_hide_words_from_the_denylist(void **state)
{
	static const char section[] = "{\"denylist_patterns\": [\"a b\"]}";

	(void)state;
	assert_int_equal(check_request(section, "{\"command\": \"a\", \"args\": [\"b\"]}"), -EPERM);
	assert_int_equal(check_request(section, "{\"command\": \"a\\u0000 b\"}"), -EINVAL);
	assert_int_equal(check_request(section, "{\"command\": \"a\", \"stdin\": \"\\u0000\"}"), 0);
}

static void test_a_match_that_cannot_be_decided_is_a_refusal(void **state)
{
	static const char section[] = "{\"denylist_patterns\": [\"^(a+)+$\"]}";

	(void)state;
	assert_int_equal(check_request(section, "{\"command\": \"aaaa!\"}"), 0);
	assert_int_equal(
		check_request(section, "{\"command\": \"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!\"}"),
		-EPERM);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_words_are_those_of_a_shell),
		cmocka_unit_test(test_nothing_is_expanded),
		cmocka_unit_test(test_unfinished_quoting_is_refused),
		cmocka_unit_test(test_timeouts_are_clamped_at_both_ends),
		cmocka_unit_test(test_only_an_allowlist_keeps_the_loaders_variables_out),
		cmocka_unit_test(test_a_nul_cannot_hide_words_from_the_denylist),
		cmocka_unit_test(test_a_match_that_cannot_be_decided_is_a_refusal),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
