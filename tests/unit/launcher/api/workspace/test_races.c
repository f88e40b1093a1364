/*
 * A directory or a file becomes a symlink at the worst moment: after every look at it, just before
 * it is opened. A process that races for that moment seldom hits it.
 */
#include <string.h>

#include "common/platform.h"
#include "common/subtree.h"
#include "common/walk.h"
#include "launcher/api/workspace/files.h"
#include "tests/unit/testing.h"

static bool armed;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
int __real_openat64(int dir_fd, const char *name, int flags, mode_t mode);
int __wrap_openat64(int dir_fd, const char *name, int flags, mode_t mode);

int __wrap_openat64(int dir_fd, const char *name, int flags, mode_t mode)
{
	if (armed && strcmp(name, "a") == 0)
		armed = renameat2(dir_fd, "a", dir_fd, "link", RENAME_EXCHANGE) < 0;
	return __real_openat64(dir_fd, name, flags, mode);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

/* Returns root/, which holds the directory "a" and a link to outside/. */
static int arm(struct scratch *scratch, const char *more)
{
	scratch_shell(scratch,
		      "mkdir -p root/a outside; touch root/a/f; echo kept > outside/f;"
		      "ln -s ../outside root/link; %s",
		      more);
	armed = true;
	return openat(scratch->fd, "root", O_LOOKUP);
}

static void test_a_walk_enters_no_swapped_directory(void **state)
{
	_cleanup_close_ int root_fd = arm(*state, ""), dir_fd = -1;
	_cleanup_free_ char *name = NULL;

	assert_true(walk_beneath(root_fd, NULL, "a/f", 0, &dir_fd, &name, NULL) < 0);
	assert_false(armed);
}

static void test_a_swapped_file_is_not_opened(void **state)
{
	_cleanup_close_ int root_fd =
		arm(*state, "cd root; rm -r *; touch a; ln -s ../outside/f link");

	assert_int_equal(open_regular(root_fd, "a", O_WRONLY | O_TRUNC), -ELOOP);
	assert_string_equal(scratch_read(*state, "outside/f"), "kept\n");
}

static void test_removal_enters_no_swapped_directory(void **state)
{
	_cleanup_close_ int root_fd = arm(*state, "");

	assert_int_equal(subtree_remove(root_fd, "a", NULL), 0);
	assert_false(armed);
	assert_string_equal(scratch_read(*state, "outside/f"), "kept\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_a_walk_enters_no_swapped_directory),
		scratch_test(test_a_swapped_file_is_not_opened),
		scratch_test(test_removal_enters_no_swapped_directory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
