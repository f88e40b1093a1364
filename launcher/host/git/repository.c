/* The repository of a new sandbox: whether it may be used, where it stands, and its stored form. */
#include "launcher/host/git/repository.h"

#include "common/path.h"
#include "common/text.h"
#include "launcher/host/git/files.h"
#include "launcher/host/git/query.h"
#include "launcher/host/git/run.h"
#include "launcher/host/git/settings.h"

static const struct {
	const char *key;
	size_t offset;
} string_fields[] = {
	{ "work_tree", offsetof(struct repository, work_tree) },
	{ "git_dir", offsetof(struct repository, git_dir) },
	{ "common_dir", offsetof(struct repository, common_dir) },
	{ "commit", offsetof(struct repository, commit) },
	{ "branch", offsetof(struct repository, branch) },
	{ "global_attributes", offsetof(struct repository, checkout.global_attributes) },
	{ "local_attributes", offsetof(struct repository, checkout.local_attributes) },
};

static const char *const autocrlf_names[] = {
	[AUTOCRLF_FALSE] = "false",
	[AUTOCRLF_TRUE] = "true",
	[AUTOCRLF_INPUT] = "input",
};

const char *autocrlf_name(enum autocrlf autocrlf)
{
	return autocrlf_names[autocrlf];
}

static char **string_field(const struct repository *repository, size_t index)
{
	return (char **)((const char *)repository + string_fields[index].offset);
}

static bool leads_to(const char *directory, const char *path, const char *expected)
{
	_cleanup_free_ char *real = git_real_path_from(directory, path);

	return real && streq(real, expected);
}

/* Whether the repository's entry for a linked work tree points back at that work tree. */
static bool linked_work_tree_is_listed(const struct repository *repository)
{
	_cleanup_free_ char *dot_git = NULL;
	const char *entry = path_below(repository->git_dir, repository->common_dir);

	if (!entry || !text_after(entry, "worktrees/") ||
	    git_file_read_line(repository->git_dir, "gitdir", &dot_git) < 0 || !dot_git)
		return false;

	_cleanup_free_ char *work_tree = path_dirname(dot_git);
	return work_tree && leads_to(repository->git_dir, work_tree, repository->work_tree);
}

/*
 * An unpacked archive can hold a .git that points at any repository of the user's. So a git
 * directory outside the work tree has to agree that it belongs to it. 1, 0 or a negative errno.
 */
static int is_foreign(const struct repository *repository, struct sbx_error *err)
{
	const char *root = repository->work_tree ? repository->work_tree : repository->git_dir;
	_cleanup_settings_ struct settings settings = { 0 };

	if (path_below(repository->git_dir, root) && path_below(repository->common_dir, root))
		return 0;
	if (!repository->work_tree)
		return 1;
	if (!streq(repository->git_dir, repository->common_dir))
		return !linked_work_tree_is_listed(repository);

	int r = settings_load(repository, SETTINGS_REPOSITORY, &settings, err);
	if (r < 0)
		return r;

	const char *named = settings_get(&settings, "core.worktree");
	if (named)
		return !leads_to(repository->git_dir, named, repository->work_tree);
	/* What is left is --separate-git-dir, which records no way back. */
	return streq(path_basename(repository->git_dir), ".git") ||
	       settings_is_true(&settings, "core.bare");
}

static int check_has_directory(const struct repository *repository, const char *base,
			       const char *rev, struct sbx_error *err)
{
	const char *prefix = repository_prefix(repository, base);
	_cleanup_buffer_ struct buffer type = { 0 };

	if (!*prefix)
		return 0;

	_cleanup_free_ char *name = text_format("%s:%s", repository->commit, prefix);
	int r = name ? host_git_ask(repository, &type, err, "cat-file", "-t", name)
		     : error_oom(err);
	if (r == HOST_GIT_FAILED || (r >= 0 && !streq(type.data, "tree\n")))
		return error_set(
			err, -EINVAL,
			"revision '%s' has no directory '%s'; choose another --base or --rev", rev,
			prefix);
	return r;
}

static int pin_revision(struct repository *repository, const char *base, const char *rev,
			struct sbx_error *err)
{
	int r = repository_resolve(repository, rev, &repository->commit, err);

	if (r >= 0)
		r = check_has_directory(repository, base, rev, err);
	return r < 0 ? r : repository_checkout_settings(repository, &repository->checkout, err);
}

/* Before the first commit there is no commit, and on a detached HEAD no branch. */
static int pin_head(struct repository *repository, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer answer = { 0 };
	_cleanup_strv_ struct strv lines = { 0 };

	if (!repository->work_tree)
		return error_set(err, -EINVAL, "'%s' is bare, so --git private needs --rev",
				 repository->git_dir);

	int r = host_git_ask(repository, &answer, err, "rev-parse", "HEAD", "--symbolic-full-name",
			     "HEAD", "--");
	if (r == HOST_GIT_FAILED) {
		sbx_error_clear(err);
		buffer_clear(&answer);
		r = host_git_ask(repository, &answer, err, "symbolic-ref", "HEAD");
	}
	if (r < 0)
		return r;
	if (strv_split(&lines, answer.data, '\n') < 0)
		return error_oom(err);

	STRV_FOREACH(line, &lines) {
		char **field = text_after(line, "refs/")	  ? &repository->branch
			       : is_object_id(line, strlen(line)) ? &repository->commit
								  : NULL;
		if (field && !*field && !(*field = strdup(line)))
			return error_oom(err);
	}
	if (!repository->commit && !repository->branch)
		return error_set(err, -EINVAL, "the HEAD of '%s' names no commit; run git fsck",
				 repository->git_dir);
	return 0;
}

static int check_and_pin(struct repository *repository, const char *base, const char *rev,
			 bool private_git, struct sbx_error *err)
{
	int r = is_foreign(repository, err);
	if (r < 0)
		return r;

	repository->foreign = r;
	if (!rev && !private_git)
		return 0;
	if (repository->foreign)
		return error_set(err, -EPERM,
				 "'%s' points at the repository '%s', which does not point back; "
				 "if it was moved, run git worktree repair",
				 base, repository->common_dir);
	if (rev)
		return pin_revision(repository, base, rev, err);
	return pin_head(repository, err);
}

int repository_for_base(const char *base, const char *rev, bool private_git,
			struct repository **ret, struct sbx_error *err)
{
	_cleanup_(repository_freep) struct repository *repository = NULL;

	int r = base ? repository_discover(base, &repository, err) : 0;
	if (r < 0)
		return r;
	if (!repository && rev)
		return error_set(err, -EINVAL,
				 "'%s' is in no git repository, so it has no revision '%s'; "
				 "name one with --base",
				 base, rev);

	r = repository ? check_and_pin(repository, base, rev, private_git, err) : 0;
	if (r < 0)
		return r;
	*ret = TAKE_PTR(repository);
	return 0;
}

json_t *repository_to_json(const struct repository *repository)
{
	if (!repository)
		return json_null();

	_cleanup_json_ json_t *json =
		json_pack("{s:b, s:s, s:b}", "foreign", repository->foreign, "autocrlf",
			  autocrlf_names[repository->checkout.autocrlf], "eol_crlf",
			  repository->checkout.eol_crlf);

	for (size_t i = 0; json && i < ARRAY_SIZE(string_fields); i++)
		if (json_object_set_new(json, string_fields[i].key,
					json_bytes(*string_field(repository, i))) < 0)
			return NULL;
	return TAKE_PTR(json);
}

static bool is_absolute(const char *path)
{
	return path && path[0] == '/';
}

static int read_fields(const json_t *json, struct repository *repository)
{
	const char *autocrlf = json_string_value(json_object_get(json, "autocrlf"));

	for (size_t i = 0; i < ARRAY_SIZE(string_fields); i++) {
		int r = json_read_bytes(json_object_get(json, string_fields[i].key),
					string_field(repository, i));
		if (r < 0)
			return r;
	}
	for (size_t i = 0; autocrlf && i < ARRAY_SIZE(autocrlf_names); i++)
		if (streq(autocrlf, autocrlf_names[i]))
			repository->checkout.autocrlf = (enum autocrlf)i;
	repository->checkout.eol_crlf = json_is_true(json_object_get(json, "eol_crlf"));
	repository->foreign = json_is_true(json_object_get(json, "foreign"));

	if (!is_absolute(repository->git_dir) || !is_absolute(repository->common_dir) ||
	    (repository->work_tree && !is_absolute(repository->work_tree)) ||
	    (repository->commit && !is_object_id(repository->commit, strlen(repository->commit))))
		return -EBADMSG;
	return 0;
}

int repository_from_json(const json_t *json, struct repository **ret, struct sbx_error *err)
{
	if (!json || json_is_null(json)) {
		*ret = NULL;
		return 0;
	}

	_cleanup_(repository_freep) struct repository *repository = calloc(1, sizeof(*repository));
	int r = repository ? read_fields(json, repository) : -ENOMEM;
	if (r < 0)
		return error_errno(err, r, "cannot read the description of the repository");

	*ret = TAKE_PTR(repository);
	return 0;
}

struct repository *repository_copy(const struct repository *repository)
{
	_cleanup_(repository_freep) struct repository *copy = malloc(sizeof(*copy));
	bool failed = false;

	if (!copy)
		return NULL;
	*copy = *repository;
	for (size_t i = 0; i < ARRAY_SIZE(string_fields); i++) {
		char **field = string_field(copy, i);

		if (*field && !(*field = strdup(*field)))
			failed = true;
	}
	return failed ? NULL : TAKE_PTR(copy);
}

void repository_free(struct repository *repository)
{
	if (!repository)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(string_fields); i++)
		free(*string_field(repository, i));
	free(repository);
}
