#include <string.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/text.h"
#include "launcher/state/denials.h"
#include "tests/unit/testing.h"

static void record(const struct scratch *scratch, const char *target)
{
	_cleanup_close_ int fd = denials_open(scratch->fd);

	assert_int_equal(denials_record(fd, &(struct denial){ "fs", "create", target, ".git" }), 0);
}

/* Checks what is new since *@cursor, as "TARGET*COUNT " for each entry. */
static void assert_news(const struct scratch *scratch, uint64_t *cursor, const char *expected)
{
	_cleanup_buffer_ struct buffer text = { 0 };
	_cleanup_json_ json_t *entries = NULL;
	const json_t *entry;
	size_t index;

	assert_int_equal(denials_follow(scratch->fd, cursor, &entries, NULL), 0);
	json_array_foreach(entries, index, entry)
		buffer_printf(&text, "%s*%d ", json_string_value(json_object_get(entry, "target")),
			      (int)json_integer_value(json_object_get(entry, "count")));
	assert_string_equal(text.data ? text.data : "", expected);
}

static void test_repeats_are_counted_and_come_again(void **state)
{
	uint64_t cursor = 0;

	assert_news(*state, &cursor, "");
	record(*state, "a");
	record(*state, "b");
	assert_news(*state, &cursor, "a*1 b*1 ");
	assert_news(*state, &cursor, "");
	record(*state, "a");
	assert_news(*state, &cursor, "a*2 ");
	assert_news(*state, &(uint64_t){ 0 }, "b*1 a*2 ");
}

static void test_a_flood_stays_bounded_and_spares_what_repeats(void **state)
{
	_cleanup_json_ json_t *entries = NULL;
	const struct scratch *scratch = *state;
	struct stat status;

	for (int i = 0; i < 2000; i++) {
		_cleanup_free_ char *target = text_format("%d", i);

		record(scratch, target);
		if (i % 100 == 99)
			record(scratch, "often");
	}

	assert_int_equal(fstatat(scratch->fd, "denials", &status, 0), 0);
	assert_in_range(status.st_size, 1, 600 << 10);
	assert_int_equal(denials_read(scratch->fd, 0, &entries, NULL), 0);
	assert_int_equal(json_array_size(entries), 512);
	assert_int_equal(json_integer_value(json_object_get(json_array_get(entries, 511), "count")),
			 20);
}

static void test_a_long_target_is_cut_and_the_rule_survives(void **state)
{
	_cleanup_free_ char *target = text_format("\xff%05000d", 0);
	_cleanup_json_ json_t *entries = NULL;
	const struct scratch *scratch = *state;
	const char *shown, *rule;

	record(scratch, target);
	assert_int_equal(denials_read(scratch->fd, 0, &entries, NULL), 0);
	assert_int_equal(json_unpack(entries, "[{ss ss}]", "target", &shown, "rule", &rule), 0);
	assert_non_null(text_after(shown, "\xef\xbf\xbd"
					  "000"));
	assert_true(text_ends_with(shown, "0..."));
	assert_string_equal(rule, ".git");
}

static void test_a_torn_entry_is_left_out(void **state)
{
	record(*state, "whole");
	record(*state, "torn");
	scratch_shell(*state, "LC_ALL=C sed -i s/torn/tore/ denials");
	assert_news(*state, &(uint64_t){ 0 }, "whole*1 ");
}

static void test_another_version_is_neither_read_nor_written(void **state)
{
	struct scratch *scratch = *state;
	json_t *entries = NULL;

	scratch_write(scratch, "denials", "sbx denials 2\n");
	_cleanup_close_ int fd = denials_open(scratch->fd);
	assert_int_equal(denials_record(fd, &(struct denial){ "fs", "create", "a", "b" }),
			 -EBADMSG);
	assert_int_equal(denials_read(scratch->fd, 0, &entries, NULL), -EBADMSG);
	assert_string_equal(scratch_read(scratch, "denials"), "sbx denials 2\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_repeats_are_counted_and_come_again),
		scratch_test(test_a_flood_stays_bounded_and_spares_what_repeats),
		scratch_test(test_a_long_target_is_cut_and_the_rule_survives),
		scratch_test(test_a_torn_entry_is_left_out),
		scratch_test(test_another_version_is_neither_read_nor_written),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
