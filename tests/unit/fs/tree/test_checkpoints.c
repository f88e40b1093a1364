/* Checkpoints and rollback on a tree without a mount. */
#include "tests/unit/fs/tree/fixture.h"

#include "fs/tree/history.h"

static int64_t mark(struct tree *tree, enum checkpoint_kind kind)
{
	int64_t number = -1;

	assert_int_equal(tree_checkpoint(tree, kind, NULL, &number, NULL), 0);
	return number;
}

/* Returns the checkpoint that was taken first. */
static int64_t roll_back(struct tree *tree, int64_t number, size_t left_out)
{
	_cleanup_(rollback_clear) struct rollback rollback = { 0 };

	assert_int_equal(tree_rollback(tree, number, &rollback, NULL), 0);
	assert_int_equal(rollback.left_out.count, left_out);
	return rollback.saved;
}

static void assert_text(struct tree *tree, const char *path, const char *expected)
{
	_cleanup_(version_clear) struct version version = { 0 };
	_cleanup_buffer_ struct buffer text = { 0 };

	assert_int_equal(tree_find(tree, TREE_MERGED, path, &version), 0);
	describe(tree, &version, &text);
	assert_string_equal(text.data, expected);
}

/* Each as "number:files". */
static void assert_history(struct tree *tree, const char *expected)
{
	_cleanup_(checkpoints_clear) struct checkpoints list = { 0 };
	_cleanup_buffer_ struct buffer text = { 0 };

	assert_int_equal(tree_history(tree, &list, NULL), 0);
	for (size_t i = 0; i < list.count; i++)
		buffer_printf(&text, "%s%d:%d", i ? " " : "", (int)list.items[i].number,
			      (int)list.items[i].files);
	assert_string_equal(text.data, expected);
}

static void test_rollback_can_be_taken_back_and_keeps_nodes(void **state)
{
	_cleanup_(tree_freep) struct tree *tree = open_tree(*state, "mkdir d; printf old > d/f");
	struct node *directory = at(tree, "d"), *file = at(tree, "d/f");

	append(tree, "d/f", "1");
	int64_t first = mark(tree, CHECKPOINT_MANUAL);
	append(tree, "d/f", "2");
	create(tree, "d/g", "new");

	int64_t saved = roll_back(tree, first, 0);
	assert_history(tree, "0:0 1:1 2:2");
	assert_candidates(tree, "d/f:old>old1");
	roll_back(tree, 0, 0);
	assert_text(tree, "d/f", "old");
	assert_ptr_equal(at(tree, "d"), directory);
	assert_ptr_equal(at(tree, "d/f"), file);
	roll_back(tree, saved, 0);
	assert_candidates(tree, "d/f:old>old12 d/g:->new");
	assert_ptr_equal(at(tree, "d"), directory);
	assert_ptr_equal(at(tree, "d/f"), file);
	assert_int_equal(tree_rollback(tree, 99, &(struct rollback){ 0 }, NULL), -ENOENT);
}

static void test_checkpoints_survive_compaction_with_their_attributes(void **state)
{
	_cleanup_(tree_freep) struct tree *tree = open_tree(*state, "true");
	_cleanup_buffer_ struct buffer value = { 0 };
	struct stat log;

	create(tree, "f", "one");
	struct node *file = at(tree, "f");
	assert_int_equal(node_set_xattr(tree, file, (struct xattr){ "user.a", "1", 1 }, 0), 0);
	int64_t first = mark(tree, CHECKPOINT_MANUAL);
	assert_int_equal(node_set_xattr(tree, file, (struct xattr){ "user.a", "2", 1 }, 0), 0);
	rewrite(tree, "f", "two");
	int64_t second = mark(tree, CHECKPOINT_MANUAL);
	for (unsigned i = 0; i < 66000; i++) {
		assert_int_equal(node_set_attributes(tree, file, 0, &(struct stat){ 0 }), 0);
		tree_end_operation(tree);
	}
	remove_path(tree, "f", false);
	assert_int_equal(stat(scratch_path(*state, "upper/log"), &log), 0);
	assert_true(log.st_size < 100000);

	tree_free(tree);
	tree = open_tree(*state, "true");
	roll_back(tree, first, 0);
	assert_text(tree, "f", "one");
	assert_int_equal(node_get_xattr(tree, at(tree, "f"), "user.a", &value), 0);
	assert_string_equal(value.data, "1");
	roll_back(tree, second, 0);
	assert_text(tree, "f", "two");
}

static void test_rollback_takes_back_an_apply_but_no_host_edit(void **state)
{
	_cleanup_(tree_freep) struct tree *tree =
		open_tree(*state, "for f in a b c; do printf old > $f; done");

	append(tree, "a", "1");
	int64_t first = mark(tree, CHECKPOINT_MANUAL);
	append(tree, "a", "2");
	remove_path(tree, "b", false);
	create(tree, "d", NULL);
	create(tree, "d/e", "new");
	mark(tree, CHECKPOINT_AUTOMATIC);

	on_host(*state, tree, "printf 12 >> a; rm b; mkdir d; printf new > d/e; printf host > c");
	assert_int_equal(tree_drop(tree, "a", TREE_DROP_APPLIED, NULL), 0);
	assert_int_equal(tree_drop(tree, "b", TREE_DROP_APPLIED, NULL), 0);
	assert_int_equal(tree_drop(tree, "d/e", TREE_DROP_APPLIED, NULL), 0);
	mark(tree, CHECKPOINT_AUTOMATIC);
	assert_history(tree, "0:0 1:1 2:4 3:0");

	roll_back(tree, first, 0);
	assert_candidates(tree, "a:old12>old1 b:->old d:/>- d/e:new>-");
	assert_text(tree, "c", "host");
	roll_back(tree, 0, 0);
	assert_text(tree, "a", "old");
}

static void test_rollback_lists_what_it_changed(void **state)
{
	_cleanup_(tree_freep) struct tree *tree =
		open_tree(*state, "mkdir d; printf old | tee a b d/f >/dev/null");
	_cleanup_(rollback_clear) struct rollback rollback = { 0 };
	_cleanup_buffer_ struct buffer text = { 0 };

	rewrite(tree, "a", "new");
	rewrite(tree, "b", "old");
	move(tree, "d", "e");
	assert_int_equal(tree_rollback(tree, 0, &rollback, NULL), 0);
	assert_true(rollback.is_listed);
	STRV_FOREACH(line, &rollback.changes)
		buffer_printf(&text, "%s ", line);
	assert_string_equal(text.data, "Ma Ad/f De/f ");
}

static void test_instant_ends_no_step(void **state)
{
	_cleanup_(tree_freep) struct tree *tree = open_tree(*state, "true");

	create(tree, "a", "1");
	int64_t instant = mark(tree, CHECKPOINT_INSTANT);
	append(tree, "a", "2");
	create(tree, "b", "1");
	mark(tree, CHECKPOINT_AUTOMATIC);
	mark(tree, CHECKPOINT_AUTOMATIC);
	assert_history(tree, "0:0 1:2");
	tree_release_instant(tree, instant);
	assert_history(tree, "0:0 1:2");
	roll_back(tree, -1, 0);
	assert_candidates(tree, "");
}

static void test_only_automatic_checkpoints_are_thinned(void **state)
{
	_cleanup_(tree_freep) struct tree *tree = open_tree(*state, "true");
	_cleanup_(checkpoints_clear) struct checkpoints list = { 0 };

	create(tree, "f", "kept");
	int64_t manual = mark(tree, CHECKPOINT_MANUAL);
	for (unsigned i = 0; i < 210; i++) {
		rewrite(tree, "f", "later");
		mark(tree, CHECKPOINT_AUTOMATIC);
	}
	assert_int_equal(tree_history(tree, &list, NULL), 0);
	assert_int_equal(list.count, 202);
	assert_int_equal(tree_usage(tree), 512 + 201 * 4096);

	tree_quota(tree)->limit = 512 + 2 * 4096;
	rewrite(tree, "f", "fits");
	assert_int_equal(tree_usage(tree), 512 + 2 * 4096);
	roll_back(tree, manual, 0);
	assert_text(tree, "f", "kept");
}

static void test_only_automatic_checkpoints_leave_out_a_large_file(void **state)
{
	_cleanup_(tree_freep) struct tree *tree = open_tree(*state, "true");
	const struct stat large = { .st_size = 40 << 20 };

	create(tree, "big", "x");
	assert_int_equal(node_set_attributes(tree, at(tree, "big"), SET_SIZE, &large), 0);
	int64_t automatic = mark(tree, CHECKPOINT_AUTOMATIC);
	append(tree, "big", "1");
	int64_t manual = mark(tree, CHECKPOINT_MANUAL);
	append(tree, "big", "2");

	roll_back(tree, manual, 0);
	assert_text(tree, "big", "41943041");
	roll_back(tree, automatic, 1);
	assert_text(tree, "big", "41943041");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_rollback_can_be_taken_back_and_keeps_nodes),
		scratch_test(test_checkpoints_survive_compaction_with_their_attributes),
		scratch_test(test_rollback_takes_back_an_apply_but_no_host_edit),
		scratch_test(test_rollback_lists_what_it_changed),
		scratch_test(test_instant_ends_no_step),
		scratch_test(test_only_automatic_checkpoints_are_thinned),
		scratch_test(test_only_automatic_checkpoints_leave_out_a_large_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
