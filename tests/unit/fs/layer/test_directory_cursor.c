/* A cursor opens what a walk from the root would, whatever the host does in between. */
#include "tests/unit/testing.h"

#include <sys/stat.h>

#include "common/path.h"
#include "common/platform.h"
#include "common/walk.h"
#include "fs/layer/directory_cursor.h"

enum {
	DEPTH = 300,
};

static char *chain_of(size_t depth)
{
	struct buffer path = { 0 };

	while (depth-- > 0)
		assert_int_equal(path_append(&path, "d"), 0);
	return path.data;
}

/* Returns whether there is a directory at that depth. */
static bool assert_agrees(struct directory_cursor *cursor, int root_fd, size_t depth)
{
	_cleanup_free_ char *path = chain_of(depth);
	_cleanup_close_ int found = directory_cursor_open(cursor, path, O_LOOKUP);
	_cleanup_close_ int expected = open_beneath(root_fd, path, O_LOOKUP);
	struct stat a, b;

	if (found < 0 || expected < 0) {
		assert_int_equal(found, expected);
		return false;
	}
	assert_int_equal(fstat(found, &a), 0);
	assert_int_equal(fstat(expected, &b), 0);
	assert_int_equal(a.st_ino, b.st_ino);
	return true;
}

static void test_cursor_follows_no_directory_that_leaves(void **state)
{
	/* Each runs in the directory at some depth, where $1 is the rest of the chain. */
	static const struct {
		const char *script;
		bool has_chain;
	} changes[] = {
		{ "mv d ~/outside", false },	{ "mv d ~/outside; ln -s ~/outside d", false },
		{ "mv d e; ln -s e d", false }, { "mv d ~/outside; mkdir -p $1", true },
		{ "rm -r d", false },		{ "rm -r d; mkdir -p $1", true },
	};
	static const size_t depths[] = { 1, DEPTH / 2, DEPTH - 10 };
	_cleanup_free_ char *whole = chain_of(DEPTH);
	_cleanup_close_ int root_fd = open(scratch_mkdir(*state, "root"), O_LOOKUP | O_CLOEXEC);

	for (size_t i = 0; i < ARRAY_SIZE(changes) * ARRAY_SIZE(depths); i++) {
		size_t depth = depths[i % ARRAY_SIZE(depths)], change = i / ARRAY_SIZE(depths);
		_cleanup_(directory_cursor_freep) struct directory_cursor *cursor =
			directory_cursor_new(root_fd);

		scratch_shell(*state, "rm -rf outside root/d; mkdir -p root/%s", whole);
		for (size_t down = 1; down <= DEPTH; down++)
			assert_true(assert_agrees(cursor, root_fd, down));
		scratch_shell(*state, "cd root/%s; set -- %s; %s", whole + 2 * (DEPTH - depth),
			      whole + 2 * depth, changes[change].script);
		assert_int_equal(assert_agrees(cursor, root_fd, DEPTH), changes[change].has_chain);
		for (size_t up = DEPTH; up > 0; up--)
			assert_agrees(cursor, root_fd, up);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_cursor_follows_no_directory_that_leaves),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
