/* Rules and pathspecs, with git as the judge of what they select. */
#include "tests/unit/testing.h"

#include "common/glob.h"
#include "common/pathspec.h"
#include "common/strv.h"
#include "common/text.h"

/* Sorted by bytes, as git lists them. */
static const char *const files[] = {
	" lead",   "!bang",	      "#hash",	  "*",	       "-",	   "A/Deep.C",	  "]",
	"a.c",	   "a/a/a/f",	      "a/b.c",	  "a/b/c/d.c", "a/b/x",	   "a[b",	  "ab/b",
	"b/a/b/x", "b/build/o",	      "b/x.lock", "build",     "c1",	   "conftest.py", "q?",
	"t/a.py",  "t/d/conftest.py", "trail ",	  "x.lock",    "\xc3\xa9",
};

static void make_repository(struct scratch *scratch)
{
	scratch_shell(scratch, "git init -q --template= r");
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		_cleanup_free_ char *name = text_format("r/%s", files[i]);

		scratch_write(scratch, name, "");
	}
}

static void assert_ignores_as_git(struct scratch *scratch, const char *text, unsigned flags)
{
	_cleanup_(glob_rules_freep) struct glob_rules *rules = NULL;
	_cleanup_buffer_ struct buffer ours = { 0 };

	assert_int_equal(glob_rules_parse(text, strlen(text), flags, &rules), 0);
	buffer_printf(&ours, "<%s>", text);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		if (!glob_rules_match(rules, files[i], false))
			buffer_printf(&ours, "%s|", files[i]);

	scratch_write(scratch, "rules", text);
	assert_string_equal(
		ours.data,
		scratch_shell(scratch,
			      "printf '<'; cat rules; printf '>'; git -C r -c "
			      "core.ignoreCase=%d ls-files -zo -X ../rules | tr '\\0' '|'",
			      flags != 0));
}

static void test_ignore_files_select_what_git_does(void **state)
{
	static const char *const texts[] = {
		"*.c",
		"/*.c",
		"a/*.c",
		"a/**/*.c",
		"**/b",
		"**/b/x",
		"a/**",
		"a/**/",
		"**",
		"*/",
		"/*/*/",
		"build/",
		"build",
		"/build",
		"a/b",
		"a**",
		"a/**b",
		"***/x",
		"?.c",
		"a?b.c",
		"[a-b]",
		"[!a]*",
		"[^a]*",
		"[]]",
		"[a-]",
		"[-a]",
		"[z-a]b",
		"c[[:digit:]]",
		"[[:punct:]]",
		"[[:upper:]]",
		"[[:nope:]]*",
		"a[[]b",
		"a[b",
		"a[/]b.c",
		"\\*",
		"q\\?",
		"\\!bang",
		"#hash",
		"\\#hash",
		" lead",
		"trail\\ ",
		"x.lock   ",
		"a.c\\",
		"??",
		"!",
		"/",
		"./a.c",
		"*.c\n!a/b.c",
		"a\n!a/b.c",
		"a/*\n!a/b\n",
		"*\n!*/\n!*.py",
		"!a.c\n*.c",
		"\357\273\277a.c\r\n\r\n# note\r\nbuild/\r\n",
	};

	make_repository(*state);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_ignores_as_git(*state, texts[i], 0);
	assert_ignores_as_git(*state, "*.C\nBUILD\n[A-C]1", GLOB_FOLD_CASE);
}

static void test_random_rules_select_what_git_does(void **state)
{
	static const char *const parts[] = { "a", "b",	   "x",	   "*",	 "**", "**", "*.c",
					     "?", "[a-c]", "[!b]", "a*", "*b", "*.*" };
	uint32_t seed = 1;

	make_repository(*state);
	for (unsigned round = 0; round < 100; round++) {
		_cleanup_buffer_ struct buffer text = { 0 };

		for (unsigned i = 0; i < 6; i++) {
			static const char *const joints[] = { "/",   "/",   "/",  "\n",
							      "\n!", "/\n", "\n/" };

			seed = seed * 1103515245 + 12345;
			buffer_printf(&text, "%s%s", parts[(seed >> 8) % ARRAY_SIZE(parts)],
				      joints[(seed >> 20) % ARRAY_SIZE(joints)]);
		}
		assert_ignores_as_git(*state, text.data, 0);
	}
}

static void assert_parents_are_reached(const struct pathspec *pathspec, const char *file)
{
	for (const char *slash = file; (slash = strchr(slash, '/')); slash++) {
		_cleanup_free_ char *parent = strndup(file, (size_t)(slash - file));

		assert_true(pathspec_reaches_below(pathspec, parent));
	}
}

static void test_pathspecs_select_what_git_does(void **state)
{
	static const char *const lists[] = {
		".",
		"a",
		"a/",
		"a/b",
		"./a//b/../b.c",
		"build/",
		"b/.",
		"*.c",
		"a/*",
		"?/b*",
		"*/b",
		"a[b",
		"q?",
		"*",
		":",
		":/",
		":/a",
		":(top)t",
		":(literal)*",
		":(literal)q?",
		":(glob)*",
		":(glob)*.c",
		":(glob)**/conftest.py",
		":(glob)**/b",
		":(glob)**/b/**",
		":(glob)a/**/*.c",
		":(icase)a",
		":(icase,glob)A/*.c",
		":(icase)*.c",
		":!a",
		":^*.c",
		":!:a",
		":/!a",
		"a :(exclude)a/b",
		":(exclude,glob)*/*.c a t",
		"t :!*.py",
		"nothing",
		"::-",
		":()a",
	};
	struct scratch *scratch = *state;

	make_repository(scratch);
	scratch_shell(scratch, "git -C r add -A");
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		_cleanup_(pathspec_freep) struct pathspec *pathspec = NULL;
		_cleanup_buffer_ struct buffer ours = { 0 };
		_cleanup_strv_ struct strv specs = { 0 };

		strv_split(&specs, lists[i], ' ');
		assert_int_equal(pathspec_new(strv_items(&specs), NULL, &pathspec, NULL), 0);
		buffer_printf(&ours, "<%s>", lists[i]);
		for (size_t k = 0; k < ARRAY_SIZE(files); k++) {
			if (!pathspec_match(pathspec, files[k]))
				continue;
			buffer_printf(&ours, "%s|", files[k]);
			assert_parents_are_reached(pathspec, files[k]);
		}
		assert_string_equal(ours.data,
				    scratch_shell(scratch,
						  "set -f; s='%s'; printf '<%%s>' \"$s\"; "
						  "git -C r ls-files -z -- $s | tr '\\0' '|'",
						  lists[i]));
	}
}

static int try_pathspec(const char *spec)
{
	_cleanup_(pathspec_freep) struct pathspec *pathspec = NULL;

	return pathspec_new((const char *const[]){ spec, NULL }, "/root/p", &pathspec, NULL);
}

static void test_bad_pathspecs_are_refused(void **state)
{
	(void)state;
	assert_int_equal(try_pathspec(""), -EINVAL);
	assert_int_equal(try_pathspec(":(attr:text)a"), -EINVAL);
	assert_int_equal(try_pathspec(":(glob"), -EINVAL);
	assert_int_equal(try_pathspec(":#a"), -EINVAL);
	assert_int_equal(try_pathspec(":(glob,literal)a"), -EINVAL);
	assert_int_equal(try_pathspec("a/../../b"), -EXDEV);
	assert_int_equal(try_pathspec("/root/project"), -EXDEV);
	assert_int_equal(try_pathspec("/root/p/a"), 0);
}

static void test_bad_globs_are_refused_by_name(void **state)
{
	static const char *const bad[] = { "",	      "/",    "!",   "a[",  "a\\",
					   "[[:x:]]", "../a", "./a", "a//b" };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;

		assert_int_equal(glob_check(bad[i], &err), -EINVAL);
		assert_non_null(strstr(err.message, "glob '"));
	}
	assert_int_equal(glob_check("#a\\[", NULL), 0);
}

static void test_reach_below_follows_the_anchor(void **state)
{
	static const char *const globs[] = { "*.lock", "src/*/gen/**", "/top", "!lib/x", NULL };
	_cleanup_(glob_rules_freep) struct glob_rules *rules = NULL;

	(void)state;
	assert_int_equal(glob_rules_new(globs, 0, &rules, NULL), 0);
	assert_string_equal(glob_rules_reach_below(rules, "lib", GLOB_REACH_ANY), "*.lock");
	assert_string_equal(glob_rules_reach_below(rules, "src/a", GLOB_REACH_ANCHORED), globs[1]);
	assert_null(glob_rules_reach_below(rules, "src/a/b", GLOB_REACH_ANCHORED));
	assert_null(glob_rules_reach_below(rules, "lib", GLOB_REACH_ANCHORED));
	assert_null(glob_rules_reach_below(rules, "top", GLOB_REACH_ANCHORED));
}

/* A matcher that backtracks would not finish this. */
static void test_many_stars_are_no_burden(void **state)
{
	_cleanup_(glob_rules_freep) struct glob_rules *rules = NULL;
	_cleanup_buffer_ struct buffer glob = { 0 }, path = { 0 };

	(void)state;
	for (unsigned i = 0; i < 50; i++) {
		buffer_append_string(&glob, "**/*a*a/");
		buffer_append_string(&path, "aaaa/aaaa/");
	}
	buffer_append_string(&glob, "b*");
	buffer_append_string(&path, "c");
	assert_int_equal(glob_rules_parse(glob.data, glob.size, 0, &rules), 0);
	assert_null(glob_rules_match(rules, path.data, false));
	path.data[path.size - 1] = 'b';
	assert_non_null(glob_rules_match(rules, path.data, false));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_ignore_files_select_what_git_does),
		scratch_test(test_random_rules_select_what_git_does),
		scratch_test(test_pathspecs_select_what_git_does),
		cmocka_unit_test(test_bad_pathspecs_are_refused),
		cmocka_unit_test(test_bad_globs_are_refused_by_name),
		cmocka_unit_test(test_reach_below_follows_the_anchor),
		cmocka_unit_test(test_many_stars_are_no_burden),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
