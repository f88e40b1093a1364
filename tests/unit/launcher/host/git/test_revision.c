/* A commit as a base. The oracle is a checkout. */
#include <fcntl.h>

#include "common/file.h"
#include "common/path.h"
#include "common/text.h"
#include "fs/layer/base.h"
#include "launcher/host/git/query.h"
#include "tests/unit/launcher/host/git/fixture.h"

#define _cleanup_base_ _cleanup_(base_freep)
#define LFS_ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define LFS_POINTER "version https://git-lfs.github.com/spec/v1\noid sha256:" LFS_ID "\nsize 5\n"

static struct base *open_at(struct scratch *scratch, const char *directory, const char *rev)
{
	_cleanup_repository_ struct repository *repository = discover(scratch, directory);
	_cleanup_free_ char *commit = NULL;
	struct base *base = NULL;

	assert_int_equal(repository_resolve(repository, rev, &commit, NULL), 0);
	assert_int_equal(repository_open_revision(repository, scratch_path(scratch, directory),
						  commit, &base, NULL),
			 0);
	return base;
}

static void assert_content(struct base *base, const char *path, const char *data, size_t size)
{
	_cleanup_blob_ struct blob blob = BLOB_INIT;
	_cleanup_buffer_ struct buffer bytes = { 0 };
	struct stat status;

	assert_int_equal(base->ops->stat(base, path, &status), 0);
	assert_int_equal(base->ops->open(base, path, &blob), 0);
	assert_int_equal(blob_read_all(&blob, 1 << 20, &bytes), 0);
	if ((size_t)status.st_size != size || bytes.size != size ||
	    (size > 0 && memcmp(bytes.data, data, size) != 0))
		fail_msg("'%s' is '%s', not '%s'", path, bytes.data, data);
}

static void assert_same_as_checkout(struct base *base, const char *root, const char *path)
{
	_cleanup_free_ char *real = path_join(root, path);
	_cleanup_strv_ struct strv names = { 0 }, expected_names = { 0 };
	_cleanup_buffer_ struct buffer bytes = { 0 };
	_cleanup_free_ char *target = NULL, *expected_target = NULL;
	struct stat status, expected;

	assert_int_equal(lstat(real, &expected), 0);
	assert_int_equal(base->ops->stat(base, path, &status), 0);
	assert_int_equal(status.st_mode & (S_IFMT | S_IXUSR),
			 expected.st_mode & (S_IFMT | S_IXUSR));

	if (S_ISREG(expected.st_mode)) {
		assert_int_equal(read_file_at(AT_FDCWD, real, 1 << 20, &bytes), 0);
		assert_content(base, path, bytes.data, bytes.size);
	} else if (S_ISLNK(expected.st_mode)) {
		assert_int_equal(read_link_at(AT_FDCWD, real, &expected_target), 0);
		assert_int_equal(base->ops->read_link(base, path, &target), 0);
		assert_string_equal(target, expected_target);
		assert_int_equal(status.st_size, expected.st_size);
	} else {
		assert_int_equal(list_names_at(AT_FDCWD, real, &expected_names), 0);
		assert_int_equal(base->ops->list(base, path, &names), 0);
		assert_int_equal(names.count, expected_names.count);
	}
	STRV_FOREACH(name, &expected_names) {
		_cleanup_free_ char *below = path_join(path, name);

		assert_same_as_checkout(base, root, below);
	}
}

static void assert_head_is_as_checked_out(struct scratch *scratch)
{
	_cleanup_base_ struct base *base = open_at(scratch, "repo", "HEAD");

	scratch_shell(scratch, "rm -rf out index && mkdir out && cd out && "
			       "GIT_INDEX_FILE=../index git --git-dir=../repo/.git --work-tree=. "
			       "read-tree -u --reset HEAD");
	assert_same_as_checkout(base, scratch_path(scratch, "out"), "");
}

static void test_types_and_modes_are_a_checkouts(void **state)
{
	scratch_shell(*state,
		      "cd repo && ln -s src/main.c link && : >empty && echo x >tool && "
		      "chmod +x tool && echo x >src.c && echo x >'s\nrc' && git add -A && "
		      "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub && "
		      "git commit -qm more");
	assert_head_is_as_checked_out(*state);
	scratch_shell(*state, "git -C repo gc -q");
	assert_head_is_as_checked_out(*state);
}

static void test_attributes_convert_as_in_a_checkout(void **state)
{
	static const char *const settings[] = {
		"autocrlf false",
		"eol crlf",
		"autocrlf input",
		"autocrlf true",
	};

	scratch_shell(
		*state,
		"cd repo && for kind in none text auto crlf lf autocrlf binary old input macro "
		"id reset local global 'a b'; do for at in . deep deep/er; do mkdir -p $at; "
		"printf 'a\\nb\\n' >\"$at/lf.$kind\"; printf 'a\\r\\nb\\n' >\"$at/mix.$kind\"; "
		"printf 'a\\rb\\n' >\"$at/cr.$kind\"; printf '\\0\\n' >\"$at/nul.$kind\"; "
		"printf '\\1\\2\\n' >\"$at/control.$kind\"; printf 'a\\n\\32' >\"$at/dos.$kind\"; "
		"printf '$Id$ $Id: x $ $Id: a b $ $Id:\\n$Idle\\n' >\"$at/id.$kind\"; "
		"done; done && ln -s 'a\nb' link.crlf && git add -A");
	scratch_write(*state, "repo/.gitattributes",
		      "[attr]dos text eol=crlf\n# comment\n*.text text\n*.auto text=auto\n"
		      "*.crlf eol=crlf\r\n*.lf text eol=lf\n*.autocrlf text=auto eol=crlf\n"
		      "*.binary eol=crlf binary\n*.old crlf\n*.input crlf=input\n*.macro dos\n"
		      "*.id ident eol=crlf\n*.reset dos\n*.reset !eol\n*.local -text\n"
		      "\"*.a b\" dos\n/deep/*.none dos\ndeep/ dos\n");
	scratch_write(*state, "repo/deep/.gitattributes",
		      "er/*.crlf -text\n*.lf dos\n*.global -text\n");
	scratch_shell(*state, "cd repo && git add .gitattributes deep/.gitattributes && "
			      "git commit -qm attributes");
	scratch_write(*state, "repo/.git/info/attributes", "*.local dos\n");
	scratch_write(*state, ".config/git/attributes", "*.global dos\n");

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		scratch_shell(*state, "git -C repo config core.%s", settings[i]);
		assert_head_is_as_checked_out(*state);
	}
}

static void test_lfs_content_shows_where_the_store_has_it(void **state)
{
	static const char *const stored[][2] = {
		{ "shor", LFS_POINTER },
		{ "large", "large" },
	};

	scratch_write(*state, "repo/.gitattributes", "*.bin filter=lfs -text\n");
	scratch_write(*state, "repo/data.bin", LFS_POINTER);
	scratch_write(*state, "repo/pointer.txt", LFS_POINTER);
	scratch_shell(*state, "cd repo && git add -A && git commit -qm lfs");

	for (size_t i = 0; i < ARRAY_SIZE(stored); i++) {
		scratch_write(*state, "repo/.git/lfs/objects/01/23/" LFS_ID, stored[i][0]);

		_cleanup_base_ struct base *base = open_at(*state, "repo", "HEAD");
		assert_content(base, "data.bin", stored[i][1], strlen(stored[i][1]));
		assert_content(base, "pointer.txt", LFS_POINTER, strlen(LFS_POINTER));
	}
}

static void test_hostile_names_are_never_served(void **state)
{
	_cleanup_strv_ struct strv names = { 0 };
	struct stat status;

	scratch_shell(*state,
		      "cd repo && id=$(git cat-file tree HEAD^{tree} | head -c 34 | tail -c 20 | "
		      "od -An -vto1 | tr -d '\\n' | tr ' ' '\\\\') && "
		      "tree=$(for name in .. . .git .GIT git~1 a/b ok ok; do "
		      "printf \"100644 $name\\\\000$id\"; done | "
		      "git hash-object -w -t tree --literally --stdin) && "
		      "git branch hostile $(git commit-tree -m x $tree)");

	_cleanup_base_ struct base *base = open_at(*state, "repo", "hostile");
	assert_int_equal(base->ops->list(base, "", &names), 0);
	assert_int_equal(names.count, 1);
	assert_content(base, "ok", "hello\n", 6);
	assert_int_equal(base->ops->stat(base, ".git", &status), -ENOENT);
	assert_int_equal(base->ops->stat(base, "ok/x", &status), -ENOENT);
}

static void test_stamps_are_the_same_in_every_opening(void **state)
{
	_cleanup_base_ struct base *whole = open_at(*state, "repo", "HEAD");
	_cleanup_base_ struct base *part = open_at(*state, "repo/src", "HEAD");
	struct stat first, second, other;

	assert_int_equal(whole->ops->stat(whole, "README", &other), 0);
	assert_int_equal(whole->ops->stat(whole, "src/main.c", &first), 0);
	assert_int_equal(part->ops->stat(part, "main.c", &second), 0);
	assert_int_equal(first.st_ino, second.st_ino);
	assert_int_not_equal(first.st_ino, other.st_ino);
	assert_true(first.st_ino < BASE_INO_LIMIT);
	assert_int_equal(first.st_mtime,
			 strtol(scratch_shell(*state, "git -C repo log --format=%%ct"), NULL, 10));
}

static void test_more_entries_than_stay_loaded(void **state)
{
	scratch_shell(*state,
		      "cd repo && blob=$(git rev-parse HEAD:README) && "
		      "tree=$(seq 1000 | sed \"s/^/100644 blob $blob\\t/\" | git mktree) && "
		      "tree=$(seq 200 | sed \"s/^/040000 tree $tree\\t/\" | git mktree) && "
		      "git branch wide $(git commit-tree -m x $tree)");

	_cleanup_base_ struct base *base = open_at(*state, "repo", "wide");
	for (int i = 0; i < 400; i++) {
		_cleanup_free_ char *path = text_format("%d/%d", i % 200 + 1, i + 1);

		assert_content(base, path, "hello\n", 6);
	}
}

static void test_open_base_follows_a_repack(void **state)
{
	_cleanup_base_ struct base *base = open_at(*state, "repo", "HEAD");

	scratch_shell(*state, "git -C repo gc -q --prune=now");
	assert_content(base, "src/main.c", "int main;\n", 10);
}

static void test_damaged_object_is_an_error_and_never_content(void **state)
{
	_cleanup_base_ struct base *base = open_at(*state, "repo", "HEAD");
	_cleanup_blob_ struct blob blob = BLOB_INIT;

	scratch_shell(*state, "cd repo && at() { git rev-parse HEAD:$1 | sed 's|..|&/|'; } && "
			      "cp -f .git/objects/$(at src/main.c) .git/objects/$(at README)");
	assert_int_equal(base->ops->open(base, "README", &blob), -EIO);
	assert_content(base, "src/main.c", "int main;\n", 10);
}

static void test_pruned_commit_is_named_as_such(void **state)
{
	_cleanup_repository_ struct repository *repository = discover(*state, "repo");
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	struct base *base = NULL;
	const char *commit = scratch_shell(*state, "cd repo && git commit-tree -m x HEAD^{tree} | "
						   "tr -d '\\n' && git gc -q --prune=now");

	assert_int_equal(
		repository_open_revision(repository, repository->work_tree, commit, &base, &err),
		-ESTALE);
	assert_non_null(strstr(err.message, "pruned"));
}

static void test_objects_come_from_alternates_too(void **state)
{
	scratch_shell(*state,
		      "git clone -q --shared repo one && git clone -q --bare --shared one two");

	_cleanup_base_ struct base *base = open_at(*state, "two", "main");
	assert_content(base, "README", "hello\n", 6);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		repository_test(test_types_and_modes_are_a_checkouts),
		repository_test(test_attributes_convert_as_in_a_checkout),
		repository_test(test_lfs_content_shows_where_the_store_has_it),
		repository_test(test_hostile_names_are_never_served),
		repository_test(test_stamps_are_the_same_in_every_opening),
		repository_test(test_more_entries_than_stay_loaded),
		repository_test(test_open_base_follows_a_repack),
		repository_test(test_damaged_object_is_an_error_and_never_content),
		repository_test(test_pruned_commit_is_named_as_such),
		repository_test(test_objects_come_from_alternates_too),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
