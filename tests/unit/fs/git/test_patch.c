/* Patches and merges. The oracles are `git diff` and `git apply`. */
#include <fcntl.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/text.h"
#include "fs/git/module.h"
#include "tests/unit/testing.h"

/* clang-format off */
#define VERSION(mode, text) { mode, text, sizeof(text) - 1 }
/* clang-format on */
#define PLAIN(text) VERSION(S_IFREG | 0644, text)

static const struct file_version versions[] = {
	{ 0 },
	PLAIN(""),
	PLAIN("one\ntwo\n"),
	PLAIN("one\r\ntwo"),
	PLAIN("one\0two"),
	VERSION(S_IFREG | 0700, "one\ntwo\n"),
	VERSION(S_IFREG | 0755, "\0"),
	VERSION(S_IFLNK | 0777, "target"),
	VERSION(S_IFLNK | 0777, "one\ntwo\n"),
};

static const char *const names[] = { "plain", "a b", "q\"\\ \t\n", "\xc3\xa9\xff", "-r" };

static const struct git_module *module(void)
{
	const struct git_module *loaded = NULL;

	assert_int_equal(git_module_load(&loaded, NULL), 0);
	return loaded;
}

static int collect(void *buffer, const void *data, size_t size)
{
	return buffer_append(buffer, data, size);
}

static void put(struct scratch *scratch, const char *directory, const char *name,
		const struct file_version *version)
{
	_cleanup_close_ int fd = ensure_directory_at(scratch->fd, directory, 0755);

	if (S_ISLNK(version->mode))
		assert_int_equal(symlinkat(version->data, fd, name), 0);
	else if (version->mode)
		assert_int_equal(write_file_at(fd, name, version->data, version->size,
					       version->mode & 0777, 0),
				 0);
}

/* Makes old/ and new/, which differ in every way there is, and the patch between them. */
static void write_every_change(struct scratch *scratch, bool with_binary)
{
	_cleanup_buffer_ struct buffer patch = { 0 };
	const struct patch_target target = { collect, &patch, .context = 3 };
	const size_t count = ARRAY_SIZE(versions);

	for (size_t i = 0; i < count * count; i++) {
		const struct file_version *before = &versions[i / count];
		const struct file_version *after = &versions[i % count];
		_cleanup_free_ char *name = text_format("%02zu%s", i, names[i % ARRAY_SIZE(names)]);
		const struct file_change change = { name, NULL, *before, *after };
		struct line_counts counts;

		assert_int_equal(module()->count_lines(&change, false, &counts, NULL), 0);
		if (counts.binary && !with_binary)
			continue;
		put(scratch, "old", name, before);
		put(scratch, "new", name, after);
		assert_int_equal(module()->write_patch(&change, &target, NULL), 0);
	}
	assert_int_equal(write_file_at(scratch->fd, "patch", patch.data, patch.size, 0644, 0), 0);
	scratch_shell(scratch, "git init -q --bare git");
}

static const char *tree_of(struct scratch *scratch, const char *directory)
{
	return scratch_shell(scratch,
			     "export GIT_DIR=$PWD/git; rm -f git/index; cd %s; "
			     "git --work-tree=. add -A && git write-tree | tr -d '\\n'",
			     directory);
}

static void test_git_apply_turns_each_version_into_each_other(void **state)
{
	write_every_change(*state, true);
	assert_string_not_equal(tree_of(*state, "old"), tree_of(*state, "new"));
	scratch_shell(*state, "cd old && GIT_CEILING_DIRECTORIES=$HOME "
			      "git apply --whitespace=nowarn ../patch");
	assert_string_equal(tree_of(*state, "old"), tree_of(*state, "new"));
}

static void test_text_patch_is_the_one_that_git_writes(void **state)
{
	write_every_change(*state, false);
	assert_string_equal(scratch_read(*state, "patch"),
			    scratch_shell(*state, "git --git-dir=git diff --no-renames %s %s",
					  tree_of(*state, "old"), tree_of(*state, "new")));
}

static int refuse_second_piece(void *count, const void *data, size_t size)
{
	(void)data;
	(void)size;
	return ++*(int *)count > 1 ? -EPIPE : 0;
}

static void test_failed_write_stops_the_patch(void **state)
{
	int count = 0;
	const struct patch_target target = { refuse_second_piece, &count, .context = 3 };
	const struct file_change change = { "f", NULL, versions[0], versions[2] };

	(void)state;
	assert_int_equal(module()->write_patch(&change, &target, NULL), -EPIPE);
	assert_int_equal(count, 2);
}

static void test_lines_are_counted(void **state)
{
	const struct file_change change = { "f", NULL, PLAIN("a\nb\nc\n"), PLAIN("a\nx\ny\nc") };
	struct line_counts counts;

	(void)state;
	assert_int_equal(module()->count_lines(&change, false, &counts, NULL), 0);
	assert_false(counts.binary);
	assert_int_equal(counts.added, 3);
	assert_int_equal(counts.removed, 2);
}

static void test_merges(void **state)
{
	static const struct {
		struct merge_input input;
		enum merge_outcome outcome;
		const char *result;
	} cases[] = {
		{ { PLAIN("1\n2\n3\n"), PLAIN("one\n2\n3\n"), PLAIN("1\n2\nthree") },
		  MERGE_CLEAN,
		  "one\n2\nthree" },
		{ { PLAIN("1\n"), PLAIN(""), PLAIN("") }, MERGE_CLEAN, "" },
		{ { { 0 }, PLAIN("a\n"), PLAIN("b\n") },
		  MERGE_MARKED,
		  "<<<<<<< host\na\n=======\nb\n>>>>>>> sandbox\n" },
		{ { PLAIN("1\n"), PLAIN("\0"), PLAIN("2\n") }, MERGE_IMPOSSIBLE, "" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		_cleanup_buffer_ struct buffer out = { 0 };

		assert_int_equal(module()->merge(&cases[i].input, &out, NULL), cases[i].outcome);
		assert_string_equal(out.size > 0 ? out.data : "", cases[i].result);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_git_apply_turns_each_version_into_each_other),
		scratch_test(test_text_patch_is_the_one_that_git_writes),
		cmocka_unit_test(test_failed_write_stops_the_patch),
		cmocka_unit_test(test_lines_are_counted),
		cmocka_unit_test(test_merges),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
