/* The merged tree without a mount: originals, candidates, and edits by path. */
#include "tests/unit/fs/tree/fixture.h"

#include "fs/layer/exact_names.h"

static void test_original_outlasts_host_edits_however_the_file_was_replaced(void **state)
{
	_cleanup_(tree_freep) struct tree *tree =
		open_tree(*state, "mkdir d; for f in a b c d/e; do printf old > $f; done");

	append(tree, "a", "er");
	create(tree, "new", "B");
	move(tree, "new", "b");
	remove_path(tree, "c", false);
	create(tree, "c", "C");
	create(tree, "next", NULL);
	create(tree, "next/e", "E");
	move(tree, "d", "next/aside");
	move(tree, "next", "d");
	remove_path(tree, "d/aside/e", false);
	remove_path(tree, "d/aside", true);

	on_host(*state, tree, "for f in a b c d/e; do printf host > $f; done");
	assert_candidates(tree, "a:old>older b:old>B c:old>C d/e:old>E");
}

static void test_large_removal_is_saved_later_unless_the_host_edits_first(void **state)
{
	_cleanup_(tree_freep) struct tree *tree = open_tree(*state, "truncate -s 1M a b");

	remove_path(tree, "a", false);
	remove_path(tree, "b", false);
	assert_string_equal(scratch_shell(*state, "printf %%s $(ls upper)"), "log");
	on_host(*state, tree, "printf 3 > b");
	assert_candidates(tree, "a:1048576>- b:?>-");
	tree_catch_up(tree, NULL, NULL);
	on_host(*state, tree, "rm a");
	assert_candidates(tree, "a:1048576>- b:?>-");
}

static void test_renames_are_copied_up_to_a_limit_and_a_loss_is_listed(void **state)
{
	_cleanup_(tree_freep) struct tree *tree =
		open_tree(*state, "mkdir -p d/s gone; truncate -s 2G d/s/huge; printf 1 > d/s/b; "
				  "truncate -s 1M d/a gone/a");

	tree_quota(tree)->limit = 64 << 10;
	move(tree, "d", "e");
	move(tree, "gone", "lost");
	on_host(*state, tree, "rm -r gone");
	tree_catch_up(tree, NULL, NULL);
	assert_true(tree_has_caught_up(tree, tree_backlog_mark(tree)));
	on_host(*state, tree, "rm -r d");
	assert_int_equal(tree_copy_moved(tree, NULL), 0);
	assert_candidates(tree, "d:/>- d/a:1048576>- d/s:/>- d/s/b:1>- d/s/huge:?>- e:->/ "
				"e/a:->1048576 e/s:->/ e/s/b:->1 e/s/huge:->? gone:/>- lost:->?");

	append(tree, "e/s/b", "2");
	assert_int_equal(node_write(tree, at(tree, "e/a"), "x", 1, 0), -ENOSPC);
}

static void test_large_renamed_directory_is_listed_until_it_moves_back(void **state)
{
	_cleanup_(tree_freep) struct tree *tree =
		open_tree(*state, "mkdir -p d/s; truncate -s 1M d/a; printf 2 > d/s/b");

	move(tree, "d", "e");
	assert_string_equal(scratch_shell(*state, "printf %%s $(ls upper)"), "log");
	on_host(*state, tree, "printf 3 > d/a");
	assert_candidates(tree, "d:/>- d/a:?>- d/s:/>- d/s/b:2>- e:->/ e/a:->3 e/s:->/ e/s/b:->2");
	move(tree, "e", "d");
	assert_candidates(tree, "");
}

static void test_host_edit_is_an_ancestor_only_if_it_was_built_on(void **state)
{
	_cleanup_(tree_freep) struct tree *tree =
		open_tree(*state, "for f in blind grown moved read still; do printf 1 > $f; done");
	const struct blob *blob;

	assert_int_equal(node_read(tree, at(tree, "blind"), READER_COMMAND, &blob), 0);
	on_host(*state, tree, "for f in blind grown moved read; do printf 2 > $f; done");
	assert_int_equal(node_read(tree, at(tree, "read"), READER_COMMAND, &blob), 0);

	rewrite(tree, "blind", "3");
	append(tree, "grown", "3");
	move(tree, "moved", "backup");
	create(tree, "moved", "3");
	remove_path(tree, "backup", false);
	rewrite(tree, "read", "3 2");
	rewrite(tree, "still", "3");
	assert_candidates(tree,
			  "blind:2(unread)>3 grown:2>23 moved:2(unread)>3 read:2>3 2 still:1>3");
}

static void test_sandbox_may_change_its_own_lines_after_a_merge(void **state)
{
	_cleanup_(tree_freep) struct tree *tree =
		open_tree(*state, "printf 'a\\nb' | tee built > stale");
	const char *paths[] = { "built", "stale" };
	const struct blob *blob;

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		assert_int_equal(node_read(tree, at(tree, paths[i]), READER_COMMAND, &blob), 0);
		rewrite(tree, paths[i], "own\nb");
	}
	on_host(*state, tree, "printf 'own\\nhost' | tee built > stale");
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		assert_int_equal(tree_drop(tree, paths[i], TREE_DROP_MERGED, NULL), 0);
		assert_int_equal(node_read(tree, at(tree, paths[i]), READER_COMMAND, &blob), 0);
	}
	rewrite(tree, "built", "again\nhost");
	rewrite(tree, "stale", "again\nb");
	assert_candidates(tree, "built:own\nhost>again\nhost stale:own\nhost(unread)>again\nb");
}

static void test_next_writer_catches_up(void **state)
{
	struct tree *first = open_tree(*state, "mkdir d; truncate -s 1M d/a");

	move(first, "d", "e");
	tree_free(first);

	_cleanup_(tree_freep) struct tree *tree = open_tree(*state, ":");
	tree_catch_up(tree, NULL, NULL);
	on_host(*state, tree, "rm -r d");
	assert_candidates(tree, "d:/>- d/a:1048576>- e:->/ e/a:->1048576");
}

static void test_applied_file_is_no_unread_host_edit(void **state)
{
	_cleanup_(tree_freep) struct tree *tree = open_tree(*state, ":");

	create(tree, "applied", "1");
	create(tree, "other", "1");
	on_host(*state, tree, "printf 1 | tee applied > other");
	assert_int_equal(tree_drop(tree, "applied", TREE_DROP_APPLIED, NULL), 0);
	assert_int_equal(tree_drop(tree, "other", 0, NULL), 0);
	rewrite(tree, "applied", "2");
	rewrite(tree, "other", "2");
	assert_candidates(tree, "applied:1>2 other:1(unread)>2");
}

static void test_copied_renames_outlive_what_they_borrowed(void **state)
{
	_cleanup_(tree_freep) struct tree *tree =
		open_tree(*state, "mkdir d; printf 1 > d/a; head -c 400000 /dev/zero > big");

	move(tree, "d", "e");
	move(tree, "big", "large");
	assert_int_equal(tree_copy_moved(tree, NULL), 0);
	on_host(*state, tree, "rm -r d big");
	assert_candidates(tree, "big:400000>- d:/>- d/a:1>- e:->/ e/a:->1 large:->400000");
}

static void test_drop_brings_removed_parents_back_and_takes_new_ones_away(void **state)
{
	_cleanup_(tree_freep) struct tree *tree =
		open_tree(*state, "mkdir d; printf 1 > d/a; printf 2 > d/b");

	move(tree, "d", "e");
	create(tree, "d", "file");
	assert_int_equal(tree_drop(tree, "d/a", 0, NULL), -ENOTDIR);
	assert_int_equal(tree_drop(tree, "../d", 0, NULL), -EINVAL);
	assert_int_equal(tree_drop(tree, "d", 0, NULL), 0);
	assert_int_equal(tree_drop(tree, "d/a", 0, NULL), 0);
	assert_int_equal(tree_drop(tree, "e/a", 0, NULL), 0);
	assert_candidates(tree, "d/b:2>- e:->/ e/b:->2");
	assert_int_equal(tree_drop(tree, "e/b", 0, NULL), 0);
	assert_candidates(tree, "d/b:2>-");
}

static void test_put_clears_its_way_and_keeps_originals(void **state)
{
	_cleanup_(tree_freep) struct tree *tree =
		open_tree(*state, "mkdir -p d/s; printf 1 > d/s/a; printf 2 > f");
	const struct blob bytes = { .fd = -1, .data = "new", .size = 3 };

	assert_int_equal(tree_put(tree, "d", S_IFLNK, &bytes, NULL), 0);
	assert_int_equal(tree_put(tree, "f/g", S_IFREG | 0644, &bytes, NULL), 0);
	assert_candidates(tree, "d:/>new d/s:/>- d/s/a:1>- f:2>/ f/g:->new");
	assert_int_equal(tree_set_original(tree, "f/g", S_IFREG | 0644, &bytes, NULL), 0);
	assert_int_equal(tree_set_original(tree, "d/s/a", 0, NULL, NULL), 0);
	assert_candidates(tree, "d:/>new d/s:/>- f:2>/ f/g:new>new");
}

static void test_limit_refuses_growth_until_room_is_made(void **state)
{
	_cleanup_(tree_freep) struct tree *tree = open_tree(*state, ":");

	tree_quota(tree)->limit = 64 << 10;
	create(tree, "a", "");
	create(tree, "b", "");
	assert_int_equal(node_allocate(tree, at(tree, "a"), ALLOCATE_EXTEND, 0, 40 << 10), 0);
	assert_int_equal(node_write(tree, at(tree, "b"), "x", 1, 40 << 10), -ENOSPC);
	assert_int_equal(tree_quota(tree)->refusals, 1);
	rewrite(tree, "a", "");
	assert_int_equal(node_write(tree, at(tree, "b"), "x", 1, 40 << 10), 0);
}

static void test_base_that_may_ignore_case_is_served_by_its_listings(void **state)
{
	struct scratch *scratch = *state;
	_cleanup_(exact_names_clear) struct name_cache name_cache = { 0 };
	_cleanup_(tree_freep) struct tree *tree =
		open_tree(scratch, "mkdir d D; printf 1 > d/a; mkdir d/exact; touch d/exact/f");
	_cleanup_close_ int base_fd = open_directory_at(scratch->fd, "base");
	_cleanup_close_ int exact_fd = open_directory_at(scratch->fd, "base/d/exact");

	assert_true(directory_may_ignore_case(base_fd));
	assert_false(directory_may_ignore_case(exact_fd));
	assert_int_equal(exact_names_check(&name_cache, base_fd, "d/exact/f"), 0);
	/* The one name here that the system resolves and no listing has. */
	assert_int_equal(exact_names_check(&name_cache, base_fd, "d/./a"), -ENOENT);

	append(tree, "d/a", "2");
	on_host(scratch, tree, "printf 3 > d/b");
	remove_path(tree, "d/b", false);
	assert_candidates(tree, "d/a:1>12 d/b:3(unread)>-");
}

struct meanwhile {
	struct tree *tree;
	unsigned pauses;
};

static bool rename_meanwhile(void *data)
{
	struct meanwhile *meanwhile = data;

	if (meanwhile->pauses++ == 0)
		move(meanwhile->tree, "d", "e");
	return true;
}

static bool always_resume(void *data)
{
	(void)data;
	return true;
}

static void test_others_may_change_the_tree_during_a_large_copy(void **state)
{
	_cleanup_(tree_freep) struct tree *tree =
		open_tree(*state, "mkdir d; head -c 3000000 /dev/zero > d/big");
	struct meanwhile meanwhile = { tree, 0 };

	tree_set_hooks(tree,
		       &(struct tree_hooks){ NULL, rename_meanwhile, always_resume, &meanwhile });
	append(tree, "d/big", "x");
	assert_int_equal(meanwhile.pauses, 2);
	assert_candidates(tree, "d:/>- d/big:3000000>- e:->/ e/big:->3000001");
}

struct listing_reader {
	struct strv names;
	uint64_t cookie;
	unsigned room;
};

static bool read_entry(void *data, const char *name, uint64_t cookie, const struct found *found)
{
	struct listing_reader *reader = data;

	if (reader->room == 0)
		return false;
	reader->room--;
	reader->cookie = cookie;
	if (found->node)
		assert_int_equal(strv_add(&reader->names, name), 0);
	return true;
}

static void test_listing_misses_nothing_while_names_are_removed(void **state)
{
	_cleanup_(tree_freep) struct tree *tree = open_tree(*state, "seq 100 | xargs touch");
	struct listing_reader reader = { 0 };

	for (size_t removed = 0; reader.room == 0; tree_drop_caches(tree, NULL)) {
		reader.room = 7;
		assert_int_equal(
			node_list(tree, tree_root(tree), reader.cookie, read_entry, &reader), 0);
		while (removed < reader.names.count)
			remove_path(tree, reader.names.items[removed++], false);
	}
	assert_int_equal(reader.names.count, 100);
	strv_clear(&reader.names);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_original_outlasts_host_edits_however_the_file_was_replaced),
		scratch_test(test_large_removal_is_saved_later_unless_the_host_edits_first),
		scratch_test(test_renames_are_copied_up_to_a_limit_and_a_loss_is_listed),
		scratch_test(test_large_renamed_directory_is_listed_until_it_moves_back),
		scratch_test(test_host_edit_is_an_ancestor_only_if_it_was_built_on),
		scratch_test(test_sandbox_may_change_its_own_lines_after_a_merge),
		scratch_test(test_next_writer_catches_up),
		scratch_test(test_applied_file_is_no_unread_host_edit),
		scratch_test(test_copied_renames_outlive_what_they_borrowed),
		scratch_test(test_drop_brings_removed_parents_back_and_takes_new_ones_away),
		scratch_test(test_put_clears_its_way_and_keeps_originals),
		scratch_test(test_limit_refuses_growth_until_room_is_made),
		scratch_test(test_base_that_may_ignore_case_is_served_by_its_listings),
		scratch_test(test_others_may_change_the_tree_during_a_large_copy),
		scratch_test(test_listing_misses_nothing_while_names_are_removed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
