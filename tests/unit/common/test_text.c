#include "common/json.h"
#include "common/path.h"
#include "common/text.h"
#include "common/units.h"
#include "tests/unit/testing.h"

static void test_paths_normalize(void **state)
{
	static const char *const cases[][2] = {
		{ "", "" },	  { ".", "" },	  { "/", "/" },		  { "a//b/./", "a/b" },
		{ "a/..", "" },	  { "/..", "/" }, { "/a/../../b", "/b" }, { "a/b/../c", "a/c" },
		{ "...", "..." }, { "..", NULL }, { "a/../..", NULL },	  { "/a/..", "/" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		_cleanup_free_ char *path = NULL;

		assert_int_equal(path_normalize(cases[i][0], &path), cases[i][1] ? 0 : -EXDEV);
		if (cases[i][1])
			assert_string_equal(path, cases[i][1]);
	}
}

static void test_a_prefix_of_a_name_is_no_parent(void **state)
{
	(void)state;
	assert_null(path_below("/ab", "/a"));
	assert_null(path_below("/a", ""));
	assert_string_equal(path_below("/a/b/c", "/a"), "b/c");
	assert_string_equal(path_below("/a", "/a"), "");
	assert_string_equal(path_below("/a", "/"), "a");
}

static void test_names_are_quoted_as_git_does(void **state)
{
	_cleanup_free_ char *plain = text_quote("a b"), *odd = text_quote("\033\t\"\\\xc3\xa9");

	(void)state;
	assert_string_equal(plain, "a b");
	assert_string_equal(odd, "\"\\033\\t\\\"\\\\\\303\\251\"");
}

static void test_a_message_cannot_drive_a_terminal(void **state)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;

	(void)state;
	/* An escape, a line end, a one-byte CSI, a direction override, and a plain letter. */
	error_set(&err, -EINVAL, "%s%c%s", "\033\n\xc2\x9b\xe2\x80", '\xae', "\xc3\xa9");
	assert_int_equal(error_prefix(&err, err.code, "outer"), -EINVAL);
	assert_string_equal(err.message, "outer: \\033\\n\\302\\233\\342\\200\\256\xc3\xa9");
}

static void test_only_well_formed_utf8_is_valid(void **state)
{
	static const char *const bad[] = { "\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80",
					   "\xe2\x82", "\x80" };

	(void)state;
	assert_true(utf8_is_valid("a\xe2\x82\xac\xf0\x9f\x99\x82", 8));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_false(utf8_is_valid(bad[i], strlen(bad[i])));
}

static void test_json_keeps_every_byte(void **state)
{
	_cleanup_json_ json_t *kept = json_bytes("a\xff"), *shown = json_text("a\xff");
	_cleanup_free_ char *back = NULL;

	(void)state;
	assert_int_equal(json_read_bytes(kept, &back), 0);
	assert_string_equal(back, "a\xff");
	assert_string_equal(json_string_value(shown), "a\xef\xbf\xbd");
}

static void test_sizes_and_durations(void **state)
{
	static const char *const bad[] = {
		"", "-1", " 1", "1.5", "1x", "K", "99999999999999999999", "9999999999T"
	};
	uint64_t value;

	(void)state;
	assert_int_equal(parse_size("64k", &value, NULL), 0);
	assert_int_equal(value, 65536);
	assert_int_equal(parse_duration("30", &value, NULL), 0);
	assert_int_equal(value, 30000);
	assert_int_equal(parse_duration("5MS", &value, NULL), 0);
	assert_int_equal(value, 5);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_int_equal(parse_size(bad[i], &value, NULL), -EINVAL);
		assert_int_equal(parse_duration(bad[i], &value, NULL), -EINVAL);
	}
	assert_string_equal(format_size(1536).text, "1.5K");
	assert_string_equal(format_duration(7200000).text, "2h");
}

static void test_the_nearest_word_is_near(void **state)
{
	static const char *const words[] = { "protect", "profile", "hide", NULL };

	(void)state;
	assert_string_equal(text_nearest("protekt", words), "protect");
	assert_string_equal(text_nearest("ihde", words), "hide");
	assert_null(text_nearest("network", words));
}

static void test_a_sorted_list_loses_its_repeats(void **state)
{
	_cleanup_strv_ struct strv list = { 0 };

	(void)state;
	assert_int_equal(strv_split(&list, "b a b b a", ' '), 0);
	strv_sort_unique(&list);
	assert_int_equal(list.count, 2);
	assert_string_equal(list.items[0], "a");
	assert_string_equal(list.items[1], "b");
	assert_null(list.items[2]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_paths_normalize),
		cmocka_unit_test(test_a_prefix_of_a_name_is_no_parent),
		cmocka_unit_test(test_names_are_quoted_as_git_does),
		cmocka_unit_test(test_a_message_cannot_drive_a_terminal),
		cmocka_unit_test(test_only_well_formed_utf8_is_valid),
		cmocka_unit_test(test_json_keeps_every_byte),
		cmocka_unit_test(test_sizes_and_durations),
		cmocka_unit_test(test_the_nearest_word_is_near),
		cmocka_unit_test(test_a_sorted_list_loses_its_repeats),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
