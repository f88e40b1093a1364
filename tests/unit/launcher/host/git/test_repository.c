/* Finding a repository, reading its settings, and asking the host's git about it. */
#include <signal.h>

#include "common/text.h"
#include "launcher/host/git/query.h"
#include "launcher/host/git/settings.h"
#include "tests/unit/launcher/host/git/fixture.h"

static int for_base(struct scratch *scratch, const char *base, const char *rev,
		    struct repository **ret, struct sbx_error *err)
{
	return repository_for_base(scratch_path(scratch, base), rev, false, ret, err);
}

static bool is_foreign(struct scratch *scratch, const char *base)
{
	_cleanup_repository_ struct repository *repository = NULL;

	assert_int_equal(for_base(scratch, base, NULL, &repository, NULL), 0);
	return repository->foreign;
}

static void test_each_kind_of_repository_is_found(void **state)
{
	static const char *const cases[][4] = {
		/* from, work tree, git directory, common directory */
		{ "repo/src", "repo", "repo/.git", "repo/.git" },
		{ "repo/.git/refs", "repo", "repo/.git", "repo/.git" },
		{ "repo/sham", "repo", "repo/.git", "repo/.git" },
		{ "linked/src", "linked", "repo/.git/worktrees/linked", "repo/.git" },
		{ "bare.git/refs", NULL, "bare.git", "bare.git" },
	};

	scratch_shell(*state, "git -C repo worktree add -q ../linked && mkdir -p repo/sham/.git && "
			      "git clone -q --bare repo bare.git");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		_cleanup_repository_ struct repository *found = discover(*state, cases[i][0]);

		assert_non_null(found);
		if (cases[i][1])
			assert_string_equal(found->work_tree, scratch_path(*state, cases[i][1]));
		else
			assert_null(found->work_tree);
		assert_string_equal(found->git_dir, scratch_path(*state, cases[i][2]));
		assert_string_equal(found->common_dir, scratch_path(*state, cases[i][3]));
	}
}

static void test_fifo_for_a_git_file_blocks_nothing(void **state)
{
	scratch_shell(*state, "mkfifo repo/src/.git repo/.git/commondir");

	_cleanup_repository_ struct repository *found = discover(*state, "repo/src");
	assert_string_equal(found->work_tree, scratch_path(*state, "repo"));
}

static void test_git_directory_must_agree_that_it_is_the_work_trees(void **state)
{
	scratch_shell(*state, "git -C repo worktree add -q ../linked && cp -r linked copied && "
			      "git init -q --separate-git-dir apart.git apart && "
			      "mkdir claims && echo 'gitdir: ../repo/.git' >claims/.git && "
			      "git init -q borrows && echo $PWD/repo/.git >borrows/.git/commondir");
	assert_false(is_foreign(*state, "repo"));
	assert_false(is_foreign(*state, "linked"));
	assert_false(is_foreign(*state, "apart"));
	assert_true(is_foreign(*state, "copied"));
	assert_true(is_foreign(*state, "claims"));
	assert_true(is_foreign(*state, "borrows"));
}

static void test_alternates_name_only_object_directories(void **state)
{
	_cleanup_repository_ struct repository *repository = discover(*state, "repo");
	_cleanup_strv_ struct strv directories = { 0 };

	scratch_shell(*state,
		      "mkdir .ssh && git init -q --bare other && printf '%%s\\n' / $PWD/.ssh "
		      "/missing ../../../other/objects . >repo/.git/objects/info/alternates");
	assert_int_equal(repository_object_dirs(repository, &directories, NULL, NULL), 0);
	assert_int_equal(directories.count, 2);
	assert_string_equal(directories.items[1], scratch_path(*state, "other/objects"));
}

static void test_revisions_resolve_to_commits(void **state)
{
	static const char *const good[] = { "main", "v1", ":/first", "@" };
	static const char *const bad[] = {
		"nope", "HEAD:README", "--all", "^HEAD", "HEAD..HEAD", ""
	};
	const char *head = scratch_shell(*state, "cd repo && git tag -am x v1 && "
						 "git rev-parse HEAD | tr -d '\\n'");

	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		_cleanup_repository_ struct repository *repository = NULL;

		assert_int_equal(for_base(*state, "repo", good[i], &repository, NULL), 0);
		assert_string_equal(repository->commit, head);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
		struct repository *repository = NULL;

		assert_int_equal(for_base(*state, "repo", bad[i], &repository, &err), -EINVAL);
		assert_non_null(strstr(err.message, bad[i]));
	}
}

static void test_git_answers_a_host_that_reaps_every_child(void **state)
{
	_cleanup_repository_ struct repository *repository = NULL;

	signal(SIGCHLD, SIG_IGN);
	int good = for_base(*state, "repo", "main", &repository, NULL);
	int bad = for_base(*state, "repo", "nope", &repository, NULL);
	signal(SIGCHLD, SIG_DFL);

	assert_int_equal(good, 0);
	assert_int_equal(bad, -EINVAL);
}

static void test_sha256_is_refused_by_name(void **state)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	struct repository *repository = NULL;

	scratch_shell(*state, "git init -q --object-format=sha256 new && "
			      "git -C new commit -q --allow-empty -m x");
	assert_int_equal(for_base(*state, "new", "HEAD", &repository, &err), -ENOTSUP);
	assert_non_null(strstr(err.message, "SHA-256"));
}

static void test_description_keeps_every_field(void **state)
{
	_cleanup_repository_ struct repository *first = NULL, *second = NULL;

	scratch_write(*state, "repo/.git/info/attributes", "\xff text\n");
	scratch_shell(*state, "git -C repo config core.autocrlf input");
	assert_int_equal(for_base(*state, "repo", "HEAD", &first, NULL), 0);

	_cleanup_json_ json_t *json = repository_to_json(first);
	assert_int_equal(repository_from_json(json, &second, NULL), 0);
	assert_string_equal(second->commit, first->commit);
	assert_string_equal(second->checkout.local_attributes, "\xff text\n");
	assert_int_equal(second->checkout.autocrlf, AUTOCRLF_INPUT);

	json_object_set_new(json, "commit", json_string("--all"));
	assert_int_equal(repository_from_json(json, &second, NULL), -EBADMSG);
}

static void test_includes_apply_where_git_applies_them(void **state)
{
	static const char *const conditions[] = {
		"gitdir:~/repo/",
		"gitdir:~/repo",
		"gitdir:./repo/.git",
		"gitdir:repo/",
		"gitdir:REPO/",
		"gitdir/i:REPO/",
		"gitdir:/",
		"onbranch:ma*",
		"onbranch:other",
		"hasconfig:remote.*.url:https://example.com/**",
		"hasconfig:remote.*.url:https://example.org/**",
	};
	_cleanup_repository_ struct repository *repository = discover(*state, "repo");

	scratch_write(*state, "included", "[user]\nname = Included\n");
	scratch_shell(*state, "git -C repo remote add origin https://example.com/a/b");
	for (size_t i = 0; i < ARRAY_SIZE(conditions); i++) {
		_cleanup_settings_ struct settings settings = { 0 };
		_cleanup_free_ char *config =
			text_format("[user]\nname = Plain\n[includeIf \"%s\"]\npath = included\n",
				    conditions[i]);

		scratch_write(*state, ".gitconfig", config);
		assert_int_equal(settings_load(repository, SETTINGS_ALL, &settings, NULL), 0);
		assert_string_equal(settings_get(&settings, "user.name"),
				    scratch_shell(*state, "git -C repo config -z user.name"));
	}
}

static void test_config_that_includes_itself_ends(void **state)
{
	_cleanup_settings_ struct settings settings = { 0 };

	scratch_write(*state, ".gitconfig",
		      "[include]\npath = .gitconfig\npath = ~/.gitconfig\n[a]\nb\n");
	assert_int_equal(settings_load(NULL, SETTINGS_ALL, &settings, NULL), 0);
	assert_true(settings_is_true(&settings, "a.b"));
}

static void test_paths_in_settings_are_made_absolute(void **state)
{
	_cleanup_repository_ struct repository *repository = discover(*state, "repo");
	_cleanup_strv_ struct strv excludes = { 0 };
	_cleanup_free_ char *hooks = NULL;

	scratch_shell(*state, "git -C repo config core.hooksPath ./.husky/ && "
			      "git config --global core.excludesFile '~/ignored'");
	assert_int_equal(repository_hooks_path(repository, &hooks, NULL), 0);
	assert_string_equal(hooks, scratch_path(*state, "repo/.husky"));
	assert_int_equal(repository_exclude_files(repository, &excludes, NULL), 0);
	assert_int_equal(excludes.count, 2);
	assert_string_equal(excludes.items[0], scratch_path(*state, "ignored"));
	assert_string_equal(excludes.items[1], scratch_path(*state, "repo/.git/info/exclude"));
}

static void test_tracked_paths_are_told_apart_without_running_the_config(void **state)
{
	_cleanup_repository_ struct repository *repository = discover(*state, "repo");
	_cleanup_strv_ struct strv paths = { 0 };
	const char *base = scratch_path(*state, "repo/src");
	bool tracked[100];

	scratch_shell(*state, "cd repo && touch src/staged && git add -A && "
			      "git config core.fsmonitor \"touch $HOME/ran; :\"");
	strv_add_all(&paths, "staged", "*.c", "main.c");
	for (int round = 0; round < 2; round++) {
		assert_int_equal(repository_tracked(repository, base, &paths, tracked, NULL), 0);
		assert_true(tracked[0] && !tracked[1] && tracked[2]);
		while (paths.count < ARRAY_SIZE(tracked))
			strv_add(&paths, "absent");
	}

	assert_null(scratch_read(*state, "ran"));
	scratch_shell(*state, "git -C repo ls-files");
	assert_non_null(scratch_read(*state, "ran"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		repository_test(test_each_kind_of_repository_is_found),
		repository_test(test_fifo_for_a_git_file_blocks_nothing),
		repository_test(test_git_directory_must_agree_that_it_is_the_work_trees),
		repository_test(test_alternates_name_only_object_directories),
		repository_test(test_revisions_resolve_to_commits),
		repository_test(test_git_answers_a_host_that_reaps_every_child),
		repository_test(test_sha256_is_refused_by_name),
		repository_test(test_description_keeps_every_field),
		repository_test(test_includes_apply_where_git_applies_them),
		repository_test(test_config_that_includes_itself_ends),
		repository_test(test_paths_in_settings_are_made_absolute),
		repository_test(test_tracked_paths_are_told_apart_without_running_the_config),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
