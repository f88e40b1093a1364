/* --base, --read, --write and --native against each other, and against what sbx guards. */
#include "common/glob.h"
#include "common/text.h"
#include "tests/unit/launcher/policy/resolving.h"

static void test_base_is_the_enclosing_work_tree(void **state)
{
	scratch_shell(*state, "git init -q project; mkdir project/src; ln -s project/src link");
	assert_int_equal(chdir("src"), 0);
	assert_string_equal(accepted("git none")->base, scratch_path(*state, "project"));
	assert_string_equal(accepted("base ../../link")->base, scratch_path(*state, "project/src"));

	refused(-EINVAL, "missing", "base missing");
	refused(-EINVAL, "not a directory", "base ../.git/HEAD");
	refused(-EINVAL, "cannot be a base", "base /");
	refused(-EPERM, "state directory", "base ../../state");
}

static void test_a_host_path_is_no_glob(void **state)
{
	_cleanup_free_ char *in_base = text_format("hide %s", scratch_path(*state, "project/key"));
	_cleanup_free_ char *in_home = text_format("protect %s", scratch_path(*state, "home/key"));
	_cleanup_free_ char *whole = text_format("protect %s", scratch_path(*state, "project"));

	refused(-EINVAL, "write '/key'", "base .", in_base);
	refused(-EINVAL, "write '*'", "base .", whole);
	refused(-EINVAL, "workspace alone", "base .", in_home);
	refused(-EINVAL, "workspace alone", "base .", "hide ~/key");
	accepted("base .", "hide /key", "hide ~*", "protect /etc/key");

	scratch_shell(*state, "mkdir -p \"project$PWD/project\"");
	accepted("base .", in_base, whole);
}

static void test_write_stays_clear_of_what_is_guarded(void **state)
{
	scratch_shell(*state, "git init -q --separate-git-dir=git project; ln -s project link;"
			      "mkdir -p project/src state/homes home/.ssh home/.config open");
	assert_string_equal(accepted("write ../open/")->writes.items[0],
			    scratch_path(*state, "open"));

	refused(-EPERM, "the base", "write ..");
	refused(-EPERM, "the base", "write ../link/src");
	refused(-EPERM, "git directory", "write ../git/refs");
	refused(-EPERM, "state directory", "write ../state/homes");
	refused(-EPERM, "masked", "write ~/.ssh");
	refused(-EPERM, "config", "write ~/.config");
	refused(-EPERM, "config", "write ~/.config", "config /dev/null");
	refused(-EINVAL, "exists", "write ../missing");
}

static void test_write_may_not_hold_a_symlink_on_the_way_to_the_config(void **state)
{
	scratch_shell(*state, "mkdir open real; echo {} > real/c.json; ln -s ../real open/link");
	accepted("write ../open", "config ../real/c.json");
	refused(-EPERM, "config", "write ../open", "config ../open/link/c.json");
}

static void test_read_splits_at_the_colon_after_a_path_that_exists(void **state)
{
	scratch_shell(*state, "mkdir a a:b; ln -s project link");
	const struct policy *policy = accepted("base .", "read ../a:b", "read ../a:b:/x:y",
					       "read ../a:.venv/", "read ../a:~/../link/lib");
	const char *expected[][2] = {
		{ scratch_path(*state, "a:b"), scratch_path(*state, "a:b") },
		{ scratch_path(*state, "a:b"), "/x:y" },
		{ scratch_path(*state, "a"), scratch_path(*state, "project/.venv") },
		{ scratch_path(*state, "a"), scratch_path(*state, "project/lib") },
	};

	assert_int_equal(policy->read_count, ARRAY_SIZE(expected));
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		assert_string_equal(policy->reads[i].source, expected[i][0]);
		assert_string_equal(policy->reads[i].dest, expected[i][1]);
	}
}

static void test_read_shows_nothing_masked_and_covers_nothing_guarded(void **state)
{
	scratch_shell(*state,
		      "mkdir -p home/.ssh a; ln -s ../home/.ssh project/.venv; mkfifo fifo");
	accepted("read /", "read ~", "read ../a:src/a");

	refused(-EPERM, "masked", "read ~/.ssh:/keys");
	refused(-EPERM, "masked", "read .venv");
	refused(-EPERM, "state directory", "read ../state");
	refused(-EPERM, "/proc", "read /proc/self:/x");
	refused(-EPERM, ".git", "read ../a:.GIT/hooks");
	refused(-EINVAL, "workspace stands", "read ../a:.");
	refused(-EINVAL, "sandbox's own", "read ../a:/");
	refused(-EINVAL, "--write", "read ../fifo");
	refused(-EINVAL, "DEST is empty", "read ../a:");
}

static void test_native_may_not_overlap_a_rule(void **state)
{
	assert_string_equal(
		accepted("base .", "native ./a//b/", "protect *.lock")->natives.items[0], "a/b");
	scratch_write(*state, "project/a/b/c/x.lock", "");
	refused(-EPERM, "a/b/c/x.lock", "base .", "native a/b", "protect *.lock");

	refused(-EPERM, "tests/**", "native tests/tmp", "protect tests/**");
	refused(-EPERM, "out/keep", "native out", "request {'protect': ['out/keep']}");
	refused(-EPERM, "--hide", "native out", "hide out/");
	refused(-EPERM, ".git", "native .git/objects");
	refused(-EINVAL, "lies in the native", "native a", "native a/b");
	refused(-EINVAL, "--read", "native a", "read ~:a/b");
	refused(-EINVAL, "below the workspace", "native .");
	refused(-EINVAL, "below the workspace", "native ../a");
}

static bool is_protected(const struct policy *policy, const char *path, bool is_directory)
{
	for (size_t i = 0; i < policy->protect.count; i++) {
		_cleanup_(glob_rules_freep) struct glob_rules *rules = NULL;

		assert_int_equal(
			glob_rules_new(strv_items(&policy->protect.lists[i]), 0, &rules, NULL), 0);
		if (glob_rules_match(rules, path, is_directory))
			return true;
	}
	return false;
}

static void test_config_in_the_base_is_protected_with_the_way_to_it(void **state)
{
	const struct policy *policy = accepted("base ~", "protect !*");

	assert_true(is_protected(policy, ".config/sbx/config.json", false));
	assert_true(is_protected(policy, ".config", false));
	assert_false(is_protected(policy, ".config", true));
	assert_false(is_protected(policy, ".config/other", false));
	assert_int_equal(accepted("base .")->protect.count, 0);

	scratch_shell(*state, "mkdir 'project/[a] b' home/.config;"
			      "ln -s '../../project/[a] b' home/.config/sbx");
	assert_true(is_protected(accepted("base ."), "[a] b/config.json", false));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		resolving_test(test_base_is_the_enclosing_work_tree),
		resolving_test(test_a_host_path_is_no_glob),
		resolving_test(test_write_stays_clear_of_what_is_guarded),
		resolving_test(test_write_may_not_hold_a_symlink_on_the_way_to_the_config),
		resolving_test(test_read_splits_at_the_colon_after_a_path_that_exists),
		resolving_test(test_read_shows_nothing_masked_and_covers_nothing_guarded),
		resolving_test(test_native_may_not_overlap_a_rule),
		resolving_test(test_config_in_the_base_is_protected_with_the_way_to_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
