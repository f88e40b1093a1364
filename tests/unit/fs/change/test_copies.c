/* Copies of files, in the pack and in files of their own. */
#include "tests/unit/testing.h"

#include <string.h>

#include "fs/change/copies.h"

enum {
	LARGEST_PACKED = 64 << 10,
};

static void fill(struct content *out, size_t size)
{
	char *data = malloc(size + 1);

	assert_non_null(data);
	for (size_t i = 0; i < size; i++)
		data[i] = (char)(i * 7 + size);
	out->mode = S_IFREG | 0644;
	content_take_bytes(out, data, size);
}

static copy_number store(struct copies *copies, size_t size)
{
	_cleanup_content_ struct content content = CONTENT_INIT;
	copy_number copy = 0;

	fill(&content, size);
	assert_int_equal(copies_store(copies, &content, &copy), 0);
	return copy;
}

/* Through a struct of its own, as another process would. */
static int matches(struct scratch *scratch, copy_number copy, size_t size)
{
	_cleanup_content_ struct content content = CONTENT_INIT;
	_cleanup_copies_ struct copies copies = COPIES_IN(-1);

	fill(&content, size);
	assert_int_equal(copies_load(scratch->fd, &copies), 0);
	return copies_match(&copies, content.mode, copy, &content);
}

static void test_only_a_large_copy_gets_a_file(void **state)
{
	static const size_t sizes[] = { 0, 1, 300, LARGEST_PACKED + 1, LARGEST_PACKED, 0, 5 };
	struct scratch *scratch = *state;
	_cleanup_copies_ struct copies copies = COPIES_IN(scratch->fd);
	copy_number numbers[ARRAY_SIZE(sizes)];

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		numbers[i] = store(&copies, sizes[i]);
	assert_int_equal(copies_flush(&copies), 0);
	assert_string_equal(scratch_shell(scratch, "printf '%%s ' *"), "1 pack ");
	assert_int_not_equal(numbers[0], numbers[5]);

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		assert_int_equal(matches(scratch, numbers[i], sizes[i]), 1);
		assert_int_equal(matches(scratch, numbers[i], sizes[i] + 1), 0);
	}
}

static void test_a_small_copy_in_a_file_needs_no_pack(void **state)
{
	scratch_write(*state, "1", "\x01");
	assert_int_equal(matches(*state, 1, 1), 1);
	assert_int_equal(matches(*state, -4, 1), -EBADMSG);
}

static void test_a_damaged_pack_is_refused(void **state)
{
	static const copy_number wrong[] = { 0, -3, -8, -1000, INT64_MIN };
	struct scratch *scratch = *state;
	_cleanup_copies_ struct copies copies = COPIES_IN(scratch->fd);
	copy_number copy = store(&copies, 100);

	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_int_equal(matches(scratch, wrong[i], 100), -EBADMSG);
	assert_int_equal(matches(scratch, copy, 100), 1);
	assert_int_equal(ftruncate(copies.pack_fd, 103), 0);
	assert_int_equal(matches(scratch, copy, 100), -EBADMSG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_only_a_large_copy_gets_a_file),
		scratch_test(test_a_small_copy_in_a_file_needs_no_pack),
		scratch_test(test_a_damaged_pack_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
