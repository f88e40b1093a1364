/* What a command may do between the instant that a drop reads and its edits. */
#include "tests/unit/fs/tree/fixture.h"

#include "fs/change/drop.h"
#include "fs/tree/history.h"

struct prepared {
	struct tree *tree;
	json_t *expected;
	int copies_fd;
};

static void prepared_clear(struct prepared *prepared)
{
	tree_free(prepared->tree);
	json_decref(prepared->expected);
	closep(&prepared->copies_fd);
}

#define _cleanup_prepared_ _cleanup_(prepared_clear)

/* To drop a new file, an empty one and a removal. */
static struct prepared prepare(struct scratch *scratch)
{
	_cleanup_(sbx_changes_freep) struct sbx_changes *dropped = calloc(1, sizeof(*dropped));
	_cleanup_(changes_clear) struct changes changes = { 0 };
	_cleanup_json_ json_t *edits = json_array();
	const struct prepared out = { open_tree(scratch, "printf old > gone"), json_array(),
				      ensure_directory_at(scratch->fd, "copies", 0700) };
	_cleanup_copies_ struct copies copies = COPIES_IN(out.copies_fd);
	struct drop drop = { out.tree, false, &copies, edits, out.expected, dropped };

	create(out.tree, "new", "text");
	create(out.tree, "empty", "");
	remove_path(out.tree, "gone", false);
	assert_int_equal(tree_checkpoint(out.tree, CHECKPOINT_INSTANT, NULL, NULL, NULL), 0);
	assert_int_equal(changes_collect(out.tree, &(struct change_selection){ 0 }, &changes, NULL),
			 0);
	assert_int_equal(drop_prepare(&drop, &changes, NULL), 0);
	assert_int_equal(dropped->count, 3);
	return out;
}

static int check(const struct prepared *prepared)
{
	return drop_check(prepared->tree, prepared->expected, prepared->copies_fd, NULL);
}

static void test_other_bytes_stop_it(void **state)
{
	_cleanup_prepared_ struct prepared drop = prepare(*state);

	assert_int_equal(check(&drop), 0);
	assert_int_equal(node_write(drop.tree, at(drop.tree, "new"), "n", 1, 0), 0);
	assert_int_equal(check(&drop), -EBUSY);
	rewrite(drop.tree, "new", "text");
	assert_int_equal(check(&drop), 0);
	append(drop.tree, "empty", "x");
	assert_int_equal(check(&drop), -EBUSY);
}

static void test_a_new_mode_or_a_new_file_stops_it(void **state)
{
	_cleanup_prepared_ struct prepared drop = prepare(*state);
	struct node *file = at(drop.tree, "new");

	node_set_attributes(drop.tree, file, SET_MODE, &(struct stat){ .st_mode = 0755 });
	assert_int_equal(check(&drop), -EBUSY);
	node_set_attributes(drop.tree, file, SET_MODE, &(struct stat){ .st_mode = 0644 });
	assert_int_equal(check(&drop), 0);
	create(drop.tree, "gone", "again");
	assert_int_equal(check(&drop), -EBUSY);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_other_bytes_stop_it),
		scratch_test(test_a_new_mode_or_a_new_file_stops_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
