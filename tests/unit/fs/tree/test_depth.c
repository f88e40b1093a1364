/* The lookups in memory that work on a chain of directories takes, counted at two depths. */
#include "tests/unit/fs/tree/fixture.h"

#include "fs/layer/table.h"

enum {
	SHALLOW = 300, /* too many for a rename to copy at once */
	DEEP = 4 * SHALLOW,
};

static size_t lookups;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
void *__real_table_find(const struct hash_table *table, uint64_t hash, const void *after);
void *__wrap_table_find(const struct hash_table *table, uint64_t hash, const void *after);

void *__wrap_table_find(const struct hash_table *table, uint64_t hash, const void *after)
{
	lookups++;
	return __real_table_find(table, hash, after);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

/* The base has "d/d/...", which a client knows. */
struct chain {
	struct tree *tree;
	struct strv paths;
	struct node *nodes[DEEP + 1]; /* the first is the root */
};

static void assert_candidate_count(struct tree *tree, size_t count)
{
	_cleanup_(candidates_clear) struct candidates candidates = { 0 };

	assert_int_equal(tree_candidates(tree, &candidates, NULL), 0);
	assert_int_equal(candidates.count, count);
}

static void make_another(struct chain *chain)
{
	struct found found = { .node = tree_root(chain->tree) };
	const struct new_file directory = { .mode = S_IFDIR | 0755 };

	for (size_t i = 0; i < chain->paths.count; i++)
		assert_int_equal(node_create(chain->tree, found.node, "e", &directory, &found), 0);
	assert_candidate_count(chain->tree, chain->paths.count);
}

static void remove_and_drop(struct chain *chain)
{
	for (size_t i = chain->paths.count; i-- > 0;)
		assert_int_equal(node_remove(chain->tree, chain->nodes[i], "d", true), 0);
	assert_candidate_count(chain->tree, chain->paths.count);
	tree_begin_edits(chain->tree);
	STRV_FOREACH(path, &chain->paths)
		assert_int_equal(tree_drop(chain->tree, path, 0, NULL), 0);
	tree_end_edits(chain->tree);
	assert_candidate_count(chain->tree, 0);
}

static void rename_and_catch_up(struct chain *chain)
{
	move(chain->tree, "d", "e");
	tree_catch_up(chain->tree, NULL, NULL);
	assert_candidate_count(chain->tree, 2 * chain->paths.count);
}

static void remove_by_path(struct chain *chain)
{
	tree_begin_edits(chain->tree);
	for (size_t i = chain->paths.count; i-- > 0;)
		assert_int_equal(tree_put(chain->tree, chain->paths.items[i], 0, NULL, NULL), 0);
	tree_end_edits(chain->tree);
	assert_candidate_count(chain->tree, chain->paths.count);
}

static void set_modes_and_drop(struct chain *chain)
{
	tree_begin_edits(chain->tree);
	STRV_FOREACH(path, &chain->paths)
		assert_int_equal(tree_put(chain->tree, path, S_IFDIR | 0700, NULL, NULL), 0);
	assert_candidate_count(chain->tree, chain->paths.count);
	for (size_t i = chain->paths.count; i-- > 0;)
		assert_int_equal(tree_drop(chain->tree, chain->paths.items[i], 0, NULL), 0);
	tree_end_edits(chain->tree);
}

static size_t count_lookups(struct scratch *scratch, void (*work)(struct chain *), size_t depth)
{
	_cleanup_buffer_ struct buffer path = { 0 };
	struct chain chain = { 0 };
	struct found found;

	for (size_t i = 0; i < depth; i++) {
		assert_int_equal(path_append(&path, "d"), 0);
		assert_int_equal(strv_add(&chain.paths, path.data), 0);
	}
	scratch_shell(scratch, "rm -rf upper*; ln -sfn base%zu base; mkdir -p base%zu/%s", depth,
		      depth, path.data);
	chain.tree = open_tree(scratch, "true");
	chain.nodes[0] = tree_root(chain.tree);

	lookups = 0;
	for (size_t i = 0; i < depth; i++) {
		assert_int_equal(node_lookup(chain.tree, chain.nodes[i], "d", &found), 0);
		chain.nodes[i + 1] = found.node;
	}
	work(&chain);
	tree_free(chain.tree);
	strv_clear(&chain.paths);
	return lookups;
}

static void test_four_times_the_depth_takes_four_times_the_lookups(void **state)
{
	void (*const works[])(struct chain *) = { make_another, remove_and_drop,
						  rename_and_catch_up, remove_by_path,
						  set_modes_and_drop };

	for (size_t i = 0; i < ARRAY_SIZE(works); i++) {
		size_t shallow = count_lookups(*state, works[i], SHALLOW);
		size_t deep = count_lookups(*state, works[i], DEEP);

		if (shallow < SHALLOW || deep > 5 * shallow)
			fail_msg("work %zu: %zu lookups, then %zu", i, shallow, deep);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_four_times_the_depth_takes_four_times_the_lookups),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
