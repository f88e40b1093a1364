/* The command line's tables, and the escaping of a stream on its way to a terminal. */
#include "tests/unit/testing.h"

#include "common/text.h"
#include "tools/cli/arguments.h"
#include "tools/sbxctl/output.h"
#include "tools/sbxctl/verbs/table.h"

static void test_no_verb_has_two_options_of_one_name(void **state)
{
	struct verb_option option;

	(void)state;
	for (const struct verb *verb = verb_next(NULL); verb; verb = verb_next(verb)) {
		_cleanup_strv_ struct strv names = { 0 };

		for (size_t cursor = 0; verb_next_option(verb, &cursor, &option);) {
			assert_false(strv_contains(&names, option.info.name));
			assert_int_equal(strv_add(&names, option.info.name), 0);
		}
	}
}

static void test_words_of_the_command_are_never_options(void **state)
{
	_cleanup_arguments_ struct arguments arguments = { 0 };
	char *words[] = { "--name=a", "--", "ls", "--json", "--help", "--", NULL };
	const struct verb *run;

	(void)state;
	assert_int_equal(verb_find("run", &run, NULL), 0);
	assert_int_equal(arguments_parse(run, words, &arguments, NULL), 0);
	assert_string_equal(arguments.flags[FLAG_NAME], "a");
	assert_null(arguments.flags[FLAG_JSON]);
	assert_null(arguments.flags[FLAG_HELP]);
}

static void test_escaping_does_not_depend_on_where_a_stream_is_cut(void **state)
{
	static const char text[] = "a\tb\r\n\xc2\x9b\xc3\xa9\xf0\x9f\x99\x82\xff\033\xe2\x80";
	const size_t size = sizeof(text) - 1;

	(void)state;
	for (size_t cut = 0; cut <= size; cut++) {
		_cleanup_output_ struct output out = { .fd = -1, .terminal = true };

		assert_int_equal(output_untrusted(&out, text, cut), 0);
		assert_int_equal(output_untrusted(&out, text + cut, size - cut), 0);
		output_end_untrusted(&out);
		assert_string_equal(
			out.pending.data,
			"a\tb\\r\n\\302\\233\xc3\xa9\xf0\x9f\x99\x82\\377\\033\\342\\200");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_no_verb_has_two_options_of_one_name),
		cmocka_unit_test(test_words_of_the_command_are_never_options),
		cmocka_unit_test(test_escaping_does_not_depend_on_where_a_stream_is_cut),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
