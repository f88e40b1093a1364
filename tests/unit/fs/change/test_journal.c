/* Journals, and bringing a directory to each of their two states. */
#include "tests/unit/testing.h"

#include "common/file.h"
#include "common/text.h"
#include "fs/change/host_update.h"
#include "fs/change/safety.h"
#include "fs/change/sorted.h"

#define OLD_TREE "./d|./d/x:x|./edit:old|./gone:gone|./swap:file|"
#define NEW_TREE "./d:flat|./edit:new|./swap|./swap/y:y|"

/* NULL is no file, and "/" a directory. */
static struct journal_version keep(struct journal *journal, const char *text)
{
	_cleanup_content_ struct content content = CONTENT_INIT;
	struct journal_version version;

	if (text && streq(text, "/"))
		content.mode = S_IFDIR | 0755;
	else if (text)
		content = (struct content){
			S_IFREG | 0644, { .fd = -1, .data = strdup(text), .size = strlen(text) }
		};
	assert_int_equal(journal_store(journal, &content, &version), 0);
	return version;
}

static void add(struct journal *journal, const char *path, const char *before, const char *after)
{
	struct journal_entry entry = { .before = keep(journal, before) };

	entry.after = keep(journal, after);
	assert_int_equal(journal_add(journal, path, entry), 0);
}

/* Makes the old tree in base/, and a journal to the new one that was read back from the disk. */
static void set_up(struct scratch *scratch, struct journal *out)
{
	_cleanup_journal_ struct journal written = JOURNAL_INIT;

	scratch_write(scratch, "base/d/x", "x");
	scratch_write(scratch, "base/edit", "old");
	scratch_write(scratch, "base/gone", "gone");
	scratch_write(scratch, "base/swap", "file");

	written.copies.dir_fd = scratch->fd;
	add(&written, "d", "/", "flat");
	add(&written, "d/x", "x", NULL);
	add(&written, "edit", "old", "new");
	add(&written, "gone", "gone", NULL);
	add(&written, "swap", "file", "/");
	add(&written, "swap/y", NULL, "y");
	assert_int_equal(journal_save(&written), 0);

	assert_int_equal(journal_load(out, scratch->fd), 0);
}

static const char *describe_base(struct scratch *scratch)
{
	return scratch_shell(scratch, "cd base; for p in $(find . -mindepth 1 | LC_ALL=C sort); do "
				      "printf %%s $p; if test -f $p; then printf :; cat $p; fi; "
				      "printf '|'; done");
}

/* Returns the number of conflicts, or the failure of the run. @meanwhile is shell text. */
static int move(struct scratch *scratch, const struct journal *journal, enum host_state to,
		bool resume, const char *meanwhile)
{
	_cleanup_host_update_ struct host_update update = HOST_UPDATE_INIT;

	assert_int_equal(
		host_update_open(scratch_path(scratch, "base"), journal, NULL, &update, NULL), 0);
	assert_int_equal(host_update_prepare(&update, to, resume, NULL), 0);
	if (meanwhile)
		scratch_shell(scratch, "%s", meanwhile);

	int r = host_update_run(&update, NULL);
	return r < 0 ? r : (int)update.conflicts.count;
}

static void test_a_journal_moves_the_host_both_ways(void **state)
{
	_cleanup_journal_ struct journal journal = JOURNAL_INIT;

	set_up(*state, &journal);
	assert_int_equal(move(*state, &journal, AFTER_APPLY, false, NULL), 0);
	assert_string_equal(describe_base(*state), NEW_TREE);
	assert_int_equal(move(*state, &journal, BEFORE_APPLY, false, NULL), 0);
	assert_string_equal(describe_base(*state), OLD_TREE);
}

static void test_an_edit_during_the_update_stops_it_and_survives(void **state)
{
	_cleanup_journal_ struct journal journal = JOURNAL_INIT;

	set_up(*state, &journal);
	assert_int_equal(move(*state, &journal, AFTER_APPLY, false, "printf mine > base/edit"),
			 -EEXIST);
	assert_int_equal(move(*state, &journal, BEFORE_APPLY, true, NULL), 1);
	assert_string_equal(describe_base(*state),
			    "./d|./d/x:x|./edit:mine|./gone:gone|./swap:file|");
}

#define BUILD_OUTPUT "cd base; mkdir -p out/d; printf y > out/d/y"

static void set_up_output(struct scratch *scratch, struct journal *out)
{
	scratch_shell(scratch, "mkdir -p base/a");
	out->copies.dir_fd = scratch->fd;
	add(out, "a/new", NULL, "new");
	add(out, "out", NULL, "/");
	add(out, "out/d", NULL, "/");
	add(out, "out/d/y", NULL, "y");
	add(out, "z", NULL, "z");
}

static void test_a_repair_leaves_the_same_output_that_the_host_made(void **state)
{
	_cleanup_journal_ struct journal journal = JOURNAL_INIT;

	set_up_output(*state, &journal);
	assert_int_equal(move(*state, &journal, AFTER_APPLY, false, BUILD_OUTPUT "; printf z > z"),
			 -EEXIST);
	assert_int_equal(move(*state, &journal, BEFORE_APPLY, true, NULL), 2);
	assert_string_equal(describe_base(*state), "./a|./out|./out/d|./out/d/y:y|./z:z|");
}

static void test_a_repair_leaves_it_even_if_the_first_file_failed(void **state)
{
	_cleanup_journal_ struct journal journal = JOURNAL_INIT;

	set_up_output(*state, &journal);
	assert_int_equal(move(*state, &journal, AFTER_APPLY, false, BUILD_OUTPUT "; rmdir a"),
			 -ENOENT);
	assert_int_equal(move(*state, &journal, BEFORE_APPLY, true, NULL), 1);
	assert_string_equal(describe_base(*state), "./out|./out/d|./out/d/y:y|");
}

static void test_a_symlink_swapped_in_after_preparing_is_not_followed(void **state)
{
	_cleanup_journal_ struct journal journal = JOURNAL_INIT;

	set_up(*state, &journal);
	assert_true(move(*state, &journal, AFTER_APPLY, false,
			 "mv base/d out; ln -s ../out base/d") < 0);
	assert_string_equal(scratch_read(*state, "out/x"), "x");
}

static int refusal_of(struct scratch *scratch, const char *head_path, const char *head)
{
	_cleanup_journal_ struct journal journal = JOURNAL_INIT;

	scratch_shell(scratch, "rm -rf journal; mkdir -p base/d/objects base/d/refs");
	_cleanup_close_ int root_fd = open_directory_at(scratch->fd, "base");
	_cleanup_close_ int dir_fd = ensure_directory_at(scratch->fd, "journal", 0700);
	journal.copies.dir_fd = dir_fd;
	add(&journal, head_path, NULL, head);
	return safety_refuse_new_repository(
		&(struct safety_check){ &journal, root_fd, .root_path = "/base" }, NULL);
}

static void test_only_a_real_head_makes_a_repository(void **state)
{
	assert_int_equal(refusal_of(*state, "d/HEAD", "ref: refs/heads/main\n"), -EPERM);
	assert_int_equal(refusal_of(*state, "d/head", "ref: refs/heads/main\n"), -EPERM);
	assert_int_equal(refusal_of(*state, "d/HEAD", "The head of the page\n"), 0);
	assert_int_equal(refusal_of(*state, "HEAD", "ref: refs/heads/main\n"), 0);
}

static int parse_entry(const char *path, const char *version)
{
	_cleanup_journal_ struct journal journal = JOURNAL_INIT;
	_cleanup_free_ char *text = text_format(
		"{\"token\": 1, \"entries\": [[\"%s\", [0,0], %s, [0,0], [0,0]]]}", path, version);

	return journal_parse(&journal, text, strlen(text));
}

static void test_a_damaged_journal_is_refused(void **state)
{
	static const char *const paths[] = { "", "/a", "../a", "a/../b", "a/", "a/.GIT/config" };
	static const char *const versions[] = { "[33188,0]", "[0,1]", "[8630,0]", "[-1,0]", "[0]" };

	(void)state;
	assert_int_equal(parse_entry("a/b", "[33188,1]"), 0);
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		assert_int_equal(parse_entry(paths[i], "[33188,1]"), -EBADMSG);
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		assert_int_equal(parse_entry("a/b", versions[i]), -EBADMSG);
}

static void test_a_directory_is_told_from_names_that_start_like_it(void **state)
{
	static const char *const paths[] = { "a", "a.b", "a/b", "a/c/d", "a0", "a\xff" };
	const struct sorted_paths list = { paths, ARRAY_SIZE(paths), sizeof(*paths) };

	(void)state;
	assert_int_equal(sorted_below(list, "a").first, 2);
	assert_int_equal(sorted_below(list, "a").end, 4);
	assert_ptr_equal(sorted_find_prefix(list, "a/b/c", 3), &paths[2]);
	assert_null(sorted_find_prefix(list, "a/c/d", 3));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_a_journal_moves_the_host_both_ways),
		scratch_test(test_an_edit_during_the_update_stops_it_and_survives),
		scratch_test(test_a_repair_leaves_the_same_output_that_the_host_made),
		scratch_test(test_a_repair_leaves_it_even_if_the_first_file_failed),
		scratch_test(test_a_symlink_swapped_in_after_preparing_is_not_followed),
		scratch_test(test_only_a_real_head_makes_a_repository),
		cmocka_unit_test(test_a_damaged_journal_is_refused),
		cmocka_unit_test(test_a_directory_is_told_from_names_that_start_like_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
