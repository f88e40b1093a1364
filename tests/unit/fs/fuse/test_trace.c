#include <fcntl.h>
#include <sys/stat.h>

#include "common/text.h"
#include "fs/fuse/trace.h"
#include "tests/unit/testing.h"

/* One that is past the accesses before which it does nothing. */
static struct trace *open_trace(struct scratch *scratch)
{
	_cleanup_buffer_ struct buffer next = { 0 };
	struct trace *trace =
		trace_new(openat(scratch->fd, "trace", O_RDWR | O_APPEND | O_CREAT, 0600));

	for (size_t i = 0; i < 8; i++)
		trace_follow(trace, ACCESS_LOOKUP, "early", &next);
	assert_int_equal(next.size, 0);
	return trace;
}

/* Reads the file named by @number, and returns how many accesses are handed out. */
static size_t read_numbered(struct trace *trace, size_t number)
{
	_cleanup_free_ char *path = text_format("%zu", number);
	_cleanup_buffer_ struct buffer next = { 0 };
	size_t count = 0;

	if (!trace_follow(trace, ACCESS_READ, path, &next))
		trace_add(trace, ACCESS_READ, path);
	for (size_t at = 0; at < next.size; at += strlen(next.data + at) + 1) {
		_cleanup_free_ char *expected = text_format("r%zu", number + ++count);

		assert_string_equal(next.data + at, expected);
	}
	return count;
}

static void record(struct scratch *scratch, size_t first, size_t count)
{
	_cleanup_(trace_freep) struct trace *trace = open_trace(scratch);

	for (size_t i = first; i < first + count; i++)
		read_numbered(trace, i);
	trace_save(trace);
}

static off_t size_of_trace(const struct scratch *scratch)
{
	struct stat status;

	assert_int_equal(fstatat(scratch->fd, "trace", &status, 0), 0);
	return status.st_size;
}

static void test_lead_grows_only_while_the_client_follows(void **state)
{
	record(*state, 0, 2000);

	_cleanup_(trace_freep) struct trace *trace = open_trace(*state);
	assert_int_equal(read_numbered(trace, 0), 32);
	assert_int_equal(read_numbered(trace, 5), 0);
	assert_int_equal(read_numbered(trace, 33), 128);
	assert_int_equal(read_numbered(trace, 170), 512);
	assert_int_equal(read_numbered(trace, 1000), 32);
	assert_int_equal(read_numbered(trace, 1990), 9);
	assert_int_equal(read_numbered(trace, 5000), 0);
}

static void test_only_new_accesses_are_added(void **state)
{
	record(*state, 100, 99);
	assert_int_equal(size_of_trace(*state), 0);
	record(*state, 100, 100);
	assert_int_equal(size_of_trace(*state), 500);
	record(*state, 198, 4);
	assert_string_equal(scratch_shell(*state, "tail -c +496 trace | tr '\\0' ,"),
			    "r199,r200,r201,");
}

static void test_full_trace_starts_again(void **state)
{
	scratch_shell(*state, "printf r1 > trace; truncate -s %d trace", (4 << 20) - 4);
	record(*state, 10, 1);
	assert_int_equal(size_of_trace(*state), 4 << 20);
	record(*state, 20, 2);
	assert_string_equal(scratch_shell(*state, "tr '\\0' , < trace"), "r20,r21,");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_lead_grows_only_while_the_client_follows),
		scratch_test(test_only_new_accesses_are_added),
		scratch_test(test_full_trace_starts_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
