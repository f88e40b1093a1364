/* Which paths are hidden or cannot change. */
#include "tests/unit/testing.h"

#include <string.h>

#include "common/dot_git.h"
#include "fs/tree/rules.h"

#define GLOBS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static struct rules *new_rules(enum git_access git)
{
	struct rules *rules = NULL;

	assert_int_equal(rules_new(git, &rules), 0);
	return rules;
}

static unsigned traits(const struct rules *rules, const char *path)
{
	return rules_check(rules, path, false).traits;
}

static void test_every_spelling_of_dot_git_is_known(void **state)
{
	const char *const *spellings =
		GLOBS(".git", ".GiT", ".git.", ".git . .", "GIT~1", "git~1 ",
		      ".git::$INDEX_ALLOCATION", ".git\\hooks", "a\\.git", ".g\xe2\x80\x8cit",
		      "\xef\xbb\xbf.git\xe2\x81\xaf", "a/.git", "a/.GIT/b");
	const char *const *others = GLOBS("git", ".gi", ".github", ".gitignore", "a.git", ".git.x",
					  "git~2", " .git", ".g\xe2\x80\x8bit", ".git\xe2\x80", "");

	(void)state;
	for (; *spellings; spellings++)
		assert_true(path_has_dot_git(*spellings));
	for (; *others; others++)
		assert_false(path_has_dot_git(*others));
}

static void test_git_directory_follows_the_mode_under_any_name(void **state)
{
	static const unsigned expected[] = {
		[GIT_ACCESS_READ] = PATH_GIT | PATH_READ_ONLY,
		[GIT_ACCESS_WRITE] = PATH_GIT,
		[GIT_ACCESS_NONE] = PATH_GIT | PATH_READ_ONLY | PATH_HIDDEN,
	};

	(void)state;
	for (size_t git = 0; git < ARRAY_SIZE(expected); git++) {
		_cleanup_(rules_freep) struct rules *rules = new_rules((enum git_access)git);

		assert_int_equal(rules_add_git_dir(rules, "meta/repo"), 0);
		assert_int_equal(traits(rules, "a/.git/config"), expected[git]);
		assert_int_equal(traits(rules, "meta/repo/config"), expected[git]);
		assert_int_equal(traits(rules, "meta/repository"), 0);
		assert_string_equal(rules_in_git_dir(rules, "meta/repo/modules/config"),
				    "modules/config");
	}
}

static void test_one_source_cannot_cancel_the_rule_of_another(void **state)
{
	_cleanup_(rules_freep) struct rules *rules = new_rules(GIT_ACCESS_READ);

	(void)state;
	assert_int_equal(rules_hide(rules, GLOBS(".env*", "!.env.example"), NULL), 0);
	assert_int_equal(rules_hide(rules, GLOBS("!.env"), NULL), 0);
	assert_int_equal(traits(rules, "a/.env"), PATH_HIDDEN);
	assert_string_equal(rules_check(rules, ".env", false).rule, ".env*");
	assert_int_equal(traits(rules, ".env.example"), 0);
}

static void test_mask_is_literal_but_for_a_last_star(void **state)
{
	_cleanup_(rules_freep) struct rules *rules = new_rules(GIT_ACCESS_READ);

	(void)state;
	assert_int_equal(rules_mask(rules, "h[o]me/.ssh"), 0);
	assert_int_equal(rules_mask(rules, ".cargo/credentials*"), 0);
	assert_int_equal(traits(rules, "h[o]me/.ssh/id"), PATH_HIDDEN);
	assert_int_equal(traits(rules, "h[o]me/.sshd"), 0);
	assert_int_equal(traits(rules, "home/.ssh"), 0);
	assert_int_equal(traits(rules, ".cargo/credentials.toml"), PATH_HIDDEN);
	assert_true(rules_reach_below(rules, ".cargo"));
	assert_false(rules_reach_below(rules, "src"));
}

static void test_mount_point_and_its_parents_are_there_even_if_hidden(void **state)
{
	_cleanup_(rules_freep) struct rules *rules = new_rules(GIT_ACCESS_READ);

	(void)state;
	assert_int_equal(rules_hide(rules, GLOBS("web"), NULL), 0);
	assert_int_equal(rules_add_mount_point(rules, "web/deps", true), 0);
	assert_int_equal(traits(rules, "web"), PATH_PINNED);
	assert_int_equal(traits(rules, "web/deps"),
			 PATH_PINNED | PATH_MOUNT_POINT | PATH_READ_ONLY);
	assert_int_equal(traits(rules, "web/deps/x"), PATH_MOUNT_POINT | PATH_HIDDEN);
	assert_int_equal(traits(rules, "web/other"), PATH_HIDDEN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_spelling_of_dot_git_is_known),
		cmocka_unit_test(test_git_directory_follows_the_mode_under_any_name),
		cmocka_unit_test(test_one_source_cannot_cancel_the_rule_of_another),
		cmocka_unit_test(test_mask_is_literal_but_for_a_last_star),
		cmocka_unit_test(test_mount_point_and_its_parents_are_there_even_if_hidden),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
