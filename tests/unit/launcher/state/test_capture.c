#include <string.h>

#include "common/platform.h"
#include "launcher/state/capture.h"
#include "tests/unit/testing.h"

static const char stream[] = "abcdefghijklmnopqrstuvwxyz0123456789";

static void test_head_and_tail_are_kept_however_it_is_written(void **state)
{
	const size_t total = strlen(stream);

	(void)state;
	for (size_t limit = 0; limit <= total + 1; limit++)
		for (size_t piece = 1; piece <= total; piece++) {
			struct capture capture = { open_anonymous_file(), .header.limit = limit };
			_cleanup_buffer_ struct buffer kept = { 0 };
			size_t size = limit < total ? limit : total, head = size / 2;
			uint64_t offset = 0;

			for (size_t at = 0; at < total; at += piece)
				assert_int_equal(
					capture_write(&capture, stream + at,
						      piece < total - at ? piece : total - at),
					0);

			assert_int_equal(capture_read(capture.fd, &offset, &kept), limit < total);
			assert_int_equal(kept.size, size);
			assert_memory_equal(kept.data, stream, head);
			assert_memory_equal(size ? kept.data + head : "",
					    stream + total - (size - head), size - head);
			close(capture.fd);
		}
}

static void test_a_follower_that_keeps_up_misses_nothing(void **state)
{
	struct capture capture = { open_anonymous_file(), .header.limit = 8 };
	_cleanup_buffer_ struct buffer seen = { 0 };
	uint64_t offset = 0;

	(void)state;
	for (const char *at = stream; *at; at += 3) {
		assert_int_equal(capture_write(&capture, at, 3), 0);
		assert_int_equal(capture_read(capture.fd, &offset, &seen), 0);
	}
	assert_string_equal(seen.data, stream);
	close(capture.fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_head_and_tail_are_kept_however_it_is_written),
		cmocka_unit_test(test_a_follower_that_keeps_up_misses_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
