/* git's config syntax, with git as the oracle, and what is stripped from a config. */
#include "common/text.h"
#include "fs/git/config_text.h"
#include "fs/git/credentials.h"
#include "tests/unit/testing.h"

static const char awkward_config[] = "\xef\xbb\xbf# comment\n"
				     "[core] bare\r\n"
				     "\tEditor = vi  -n   # trailing\n"
				     "[Old.Style]\nkey=\n"
				     "[remote \"a \\\"b\\\" \\\\ c.d\"]\n"
				     "  url = \" spaced ; kept \" and\\\n continued\n"
				     "  escapes = a\\tb\\nc\\\\d\\\"e\n"
				     "[a.b \"C\"]\nlast = no newline";

static int write_entry(void *writer, const struct config_entry *entry)
{
	return config_write(writer, entry);
}

static int parse(const char *text)
{
	_cleanup_(config_writer_clear) struct config_writer writer = { 0 };

	return config_parse(text, strlen(text), write_entry, &writer);
}

static void assert_stripped(const char *text, const char *expected)
{
	_cleanup_buffer_ struct buffer out = { 0 };

	assert_int_equal(credentials_strip(text, strlen(text), &out), 0);
	assert_string_equal(out.size > 0 ? out.data : "", expected);
}

static void test_rewritten_config_means_the_same_to_git(void **state)
{
	_cleanup_(config_writer_clear) struct config_writer writer = { 0 };
	const char *text = awkward_config;

	assert_int_equal(config_parse(text, strlen(text), write_entry, &writer), 0);
	scratch_write(*state, "before", text);
	scratch_write(*state, "after", writer.text.data);

	const char *expected = scratch_shell(*state, "git config --list --file before");
	assert_non_null(strstr(expected, "a.b.C.last=no newline"));
	assert_string_equal(scratch_shell(*state, "git config --list --file after"), expected);
}

static void test_mistakes_are_refused(void **state)
{
	static const char *const mistakes[] = {
		"key = 1\n",	     "[core\n",	       "[a \"b]\n",  "[a]\n1st = x\n",
		"[a]\nk = \"open\n", "[a]\nk = \\q\n", "[a]\nk v\n", "[]\n",
	};

	(void)state;
	assert_int_equal(parse("[a]\nk = v\n"), 0);
	for (size_t i = 0; i < ARRAY_SIZE(mistakes); i++)
		assert_int_equal(parse(mistakes[i]), -EBADMSG);
}

static void test_keys_fold_case_except_in_the_subsection(void **state)
{
	const struct config_entry entry = { "Remote", "Origin", "URL", "x" };

	(void)state;
	assert_true(config_entry_is(&entry, "remote.Origin.url"));
	assert_true(config_entry_is(&entry, "remote.*.url"));
	assert_false(config_entry_is(&entry, "remote.origin.url"));
	assert_false(config_entry_is(&entry, "remote.url"));
}

static void test_config_without_credentials_is_unchanged(void **state)
{
	const char *text =
		scratch_shell(*state, "git init -q . && "
				      "git remote add origin git@example.com:a/b.git && "
				      "git remote add two ssh://git@example.com:22/@b && "
				      "git remote add three https://example.com:8443/@b && "
				      "cat .git/config");

	assert_stripped(text, text);
}

static void test_credentials_are_stripped(void **state)
{
	static const char *const cases[][2] = {
		{ "[remote \"o\"]\nurl = https://me:secret@host/r\n",
		  "[remote \"o\"]\n\turl = https://host/r\n" },
		{ "[remote \"o\"]\nurl = \"https://sec\"\\\nret@host/r?token=secret\n",
		  "[remote \"o\"]\n\turl = https://host/r\n" },
		{ "[remote \"o\"]\nurl = https://me:se/c@ret@host/r\n",
		  "[remote \"o\"]\n\turl = https://host/r\n" },
		{ "[remote \"o\"]\nurl = ssh://me:secret@host/r\n",
		  "[remote \"o\"]\n\turl = ssh://me@host/r\n" },
		{ "[url \"https://secret@host/\"]\ninsteadOf = h:\n",
		  "[url \"https://host/\"]\n\tinsteadOf = h:\n" },
		{ "[http]\nproxy = me:secret@host:3128\n", "[http]\n\tproxy = host:3128\n" },
		{ "[http \"https://host/\"]\nExtraHeader = AUTHORIZATION: secret\n", "" },
		{ "[CREDENTIAL \"https://host\"] helper = !echo secret\n", "" },
		{ "[sendemail]\nsmtpPass = secret\n[github]\ntoken = secret\n", "" },
		{ "# url = https://secret@host\n[a]\nk = v ; secret\n", "[a]\n\tk = v\n" },
		{ "[a]\nk = v\n[broken\nurl = https://secret@host\n", "[a]\n\tk = v\n" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_stripped(cases[i][0], cases[i][1]);
}

static void test_configs_are_told_from_branches(void **state)
{
	(void)state;
	assert_true(credentials_in_git_path("config"));
	assert_true(credentials_in_git_path("modules/lib/a/modules/b/config"));
	assert_true(credentials_in_git_path("worktrees/side/config.worktree"));
	assert_false(credentials_in_git_path("refs/heads/config"));
	assert_false(credentials_in_git_path("modules/lib/logs/refs/heads/config"));
	assert_false(credentials_in_git_path("HEAD"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_rewritten_config_means_the_same_to_git),
		cmocka_unit_test(test_mistakes_are_refused),
		cmocka_unit_test(test_keys_fold_case_except_in_the_subsection),
		scratch_test(test_config_without_credentials_is_unchanged),
		cmocka_unit_test(test_credentials_are_stripped),
		cmocka_unit_test(test_configs_are_told_from_branches),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
