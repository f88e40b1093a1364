#include "common/file.h"
#include "common/lock.h"
#include "common/platform.h"
#include "common/subtree.h"
#include "common/walk.h"
#include "tests/unit/testing.h"

static void assert_walk(struct scratch *scratch, const char *path, unsigned flags, int code,
			const char *expected)
{
	_cleanup_close_ int root = open_directory_at(scratch->fd, "root"), fd = -1;
	_cleanup_free_ char *name = NULL, *resolved = NULL;

	assert_int_equal(walk_beneath(root, "/as/seen", path, flags, &fd, &name, &resolved), code);
	if (code == 0)
		assert_string_equal(resolved, expected);
}

static void test_links_are_followed_only_inside(void **state)
{
	scratch_shell(*state, "mkdir -p root/a/b; cd root; ln -s a/b in; ln -s /as/seen/a absolute;"
			      "ln -s .. up; ln -s /etc out; ln -s loop loop; ln -s ../root back");

	assert_walk(*state, "in/new", 0, 0, "a/b/new");
	assert_walk(*state, "in/..", 0, 0, "a");
	assert_walk(*state, "absolute/b", 0, 0, "a/b");
	assert_walk(*state, "/as/seen/in", 0, 0, "a/b");
	assert_walk(*state, "up/x", 0, -EXDEV, NULL);
	assert_walk(*state, "out", 0, -EXDEV, NULL);
	assert_walk(*state, "back/a", 0, -EXDEV, NULL);
	assert_walk(*state, "/as/seen/../x", 0, -EXDEV, NULL);
	assert_walk(*state, "loop", 0, -ELOOP, NULL);
}

static void test_no_parent_is_made_on_the_way_out(void **state)
{
	scratch_mkdir(*state, "root");
	assert_walk(*state, "x/y/f", WALK_MAKE_PARENTS, 0, "x/y/f");
	assert_walk(*state, "z/../../f", WALK_MAKE_PARENTS, -ENOENT, NULL);
	assert_string_equal(scratch_shell(*state, "find root | sort | xargs printf %%s,"),
			    "root,root/x,root/x/y,");
}

static void test_removal_takes_any_tree_and_follows_nothing(void **state)
{
	struct scratch *scratch = *state;

	scratch_write(scratch, "outside/f", "kept");
	scratch_shell(scratch,
		      "mkdir -p t/a/b; ln -s ../outside t/out; touch t/a/b/f; chmod 0 t/a/b t/a");

	int fd = open_directory_at(scratch->fd, "t");
	for (int depth = 0; depth < 400; depth++) {
		int next = ensure_directory_at(fd, "a-name-that-makes-a-long-path", 0700);

		assert_true(next >= 0);
		close(fd);
		fd = next;
	}
	close(fd);

	assert_int_equal(subtree_remove(scratch->fd, "t", NULL), 0);
	assert_int_equal(subtree_remove(scratch->fd, "t", NULL), 0);
	assert_int_equal(open_directory_at(scratch->fd, "t"), -ENOENT);
	assert_string_equal(scratch_read(scratch, "outside/f"), "kept");
}

static void test_a_copy_keeps_modes_times_and_holes(void **state)
{
	static const char list[] = "find . -printf '%p %y %m %T@ %l\\n' | sort";
	struct scratch *scratch = *state;
	uint64_t bytes = 0;

	scratch_shell(scratch, "mkdir -p t/d; cd t; echo a > d/f; ln -s d l; mkfifo p; chmod 500 d;"
			       "truncate -s 64M holes; echo end >> holes");
	assert_int_equal(subtree_copy(scratch->fd, "t", scratch->fd, "u"), 0);
	assert_string_equal(scratch_shell(scratch, "cd t; %s", list),
			    scratch_shell(scratch, "cd u; %s", list));
	scratch_shell(scratch, "cmp t/holes u/holes");

	assert_int_equal(subtree_size(scratch->fd, "u", &bytes), 0);
	assert_in_range(bytes, 1, 8 << 20);
}

static void test_locks_keep_descriptions_apart(void **state)
{
	const char *path = scratch_write(*state, "lock", "");
	_cleanup_close_ int a = open(path, O_RDWR | O_CLOEXEC), b = open(path, O_RDWR | O_CLOEXEC);

	assert_int_equal(lock_take(a, 1, 0), 0);
	assert_int_equal(lock_take(b, 1, LOCK_FLAG_SHARED), -EBUSY);
	assert_int_equal(lock_take(b, 2, 0), 0);
	closep(&a);
	assert_int_equal(lock_is_held(b, 1), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_links_are_followed_only_inside),
		scratch_test(test_no_parent_is_made_on_the_way_out),
		scratch_test(test_removal_takes_any_tree_and_follows_nothing),
		scratch_test(test_a_copy_keeps_modes_times_and_holes),
		scratch_test(test_locks_keep_descriptions_apart),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
