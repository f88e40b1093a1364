/* Questions about a repository's settings, revisions and index. objects.c has its objects. */
#include "launcher/host/git/query.h"

#include <strings.h>

#include "common/path.h"
#include "common/text.h"
#include "launcher/host/git/files.h"
#include "launcher/host/git/run.h"
#include "launcher/host/git/settings.h"

enum {
	/* git tries every entry against every pathspec. Past this, a full listing is cheaper. */
	MAX_PATHSPECS = 32,
};

const char *repository_prefix(const struct repository *repository, const char *base)
{
	const char *prefix = repository->work_tree ? path_below(base, repository->work_tree) : NULL;

	return prefix ? prefix : "";
}

/* A relative path in a setting counts from where git runs. */
static int load_path(const struct repository *repository, const char *key, const char *fallback,
		     char **ret, struct sbx_error *err)
{
	_cleanup_settings_ struct settings settings = { 0 };
	_cleanup_free_ char *path = NULL;

	int r = settings_load(repository, SETTINGS_ALL, &settings, err);
	if (r < 0)
		return r;
	if (settings_path(&settings, key, fallback, &path) < 0)
		return error_oom(err);
	if (!path || (!repository && path[0] != '/')) {
		*ret = NULL;
		return 0;
	}

	const char *root = !repository		   ? "/"
			   : repository->work_tree ? repository->work_tree
						   : repository->git_dir;
	char *absolute = git_path_from(root, path);
	if (!absolute)
		return error_oom(err);
	*ret = absolute;
	return 0;
}

int repository_exclude_files(const struct repository *repository, struct strv *out,
			     struct sbx_error *err)
{
	char *global = NULL;

	int r = load_path(repository, "core.excludesFile", "ignore", &global, err);
	if (r < 0)
		return r;
	if (global)
		strv_add_owned(out, global);
	if (repository)
		strv_add_owned(out, path_join(repository->common_dir, "info/exclude"));
	return out->failed ? error_oom(err) : 0;
}

int repository_hooks_path(const struct repository *repository, char **ret, struct sbx_error *err)
{
	return load_path(repository, "core.hooksPath", NULL, ret, err);
}

static bool setting_is(const struct settings *settings, const char *key, const char *word)
{
	const char *value = settings_get(settings, key);

	return value && strcasecmp(value, word) == 0;
}

int repository_ignores_case(const struct repository *repository, bool *ret, struct sbx_error *err)
{
	_cleanup_settings_ struct settings settings = { 0 };

	int r = settings_load(repository, SETTINGS_ALL, &settings, err);
	if (r >= 0)
		*ret = settings_is_true(&settings, "core.ignoreCase");
	return r;
}

int repository_is_sha256(const struct repository *repository, bool *ret, struct sbx_error *err)
{
	_cleanup_settings_ struct settings settings = { 0 };

	int r = repository ? settings_load(repository, SETTINGS_REPOSITORY, &settings, err) : 0;
	if (r >= 0)
		*ret = setting_is(&settings, "extensions.objectFormat", "sha256");
	return r;
}

int repository_checkout_settings(const struct repository *repository, struct checkout_settings *out,
				 struct sbx_error *err)
{
	_cleanup_settings_ struct settings all = { 0 };
	_cleanup_settings_ struct settings user = { 0 };
	_cleanup_buffer_ struct buffer global = { 0 };
	_cleanup_buffer_ struct buffer local = { 0 };

	int r = settings_load(repository, SETTINGS_ALL, &all, err);
	/* The text is stored and shown inside, so the repository may not choose the file. */
	if (r >= 0)
		r = settings_load(repository, SETTINGS_SYSTEM | SETTINGS_USER, &user, err);
	if (r >= 0)
		r = settings_read_file(&user, "core.attributesFile", "attributes", &global, err);
	if (r < 0)
		return r;

	r = git_file_read(repository->common_dir, "info/attributes", GIT_FILE_NO_LINKS, &local);
	if (r < 0)
		return error_errno(err, r, "cannot read '%s/info/attributes'",
				   repository->common_dir);

	*out = (struct checkout_settings){
		.autocrlf = setting_is(&all, "core.autocrlf", "input") ? AUTOCRLF_INPUT
			    : settings_is_true(&all, "core.autocrlf")  ? AUTOCRLF_TRUE
								       : AUTOCRLF_FALSE,
		.eol_crlf = setting_is(&all, "core.eol", "crlf"),
		.global_attributes = global.size > 0 ? buffer_take(&global) : NULL,
		.local_attributes = local.size > 0 ? buffer_take(&local) : NULL,
	};
	return 0;
}

int repository_resolve(const struct repository *repository, const char *rev, char **ret_commit,
		       struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer answer = { 0 };

	if (!repository)
		return error_set(err, -EINVAL,
				 "the base is in no git repository, so it has no revision '%s'",
				 rev);

	/* ":/text" takes all that follows for its text, and only ever names a commit. */
	_cleanup_free_ char *name =
		text_format("%s%s", rev, text_after(rev, ":/") ? "" : "^{commit}");
	if (!name)
		return error_oom(err);

	int r = host_git_ask(repository, &answer, err, "rev-parse", "--verify", "--end-of-options",
			     name);
	if (r == HOST_GIT_FAILED && err && !strstr(sbx_error_message(err), "single revision"))
		return error_prefix(err, -EINVAL, "cannot find the revision '%s'", rev);
	if (r < 0 && r != HOST_GIT_FAILED)
		return r;

	size_t size = r < 0 ? 0 : strcspn(answer.data, "\n");
	if (!is_object_id(answer.data, size))
		return error_set(
			err, -EINVAL,
			"'%s' names no commit in '%s'; give a branch, a tag or a commit id", rev,
			repository->common_dir);
	if (size != REVISION_ID_SIZE)
		return error_set(err, -ENOTSUP,
				 "'%s' is a SHA-256 repository, which --rev cannot serve; "
				 "check the commit out and use --base",
				 repository->common_dir);

	buffer_truncate(&answer, size);
	*ret_commit = buffer_take(&answer);
	return 0;
}

static int compare_strings(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int compare_folded(const void *a, const void *b)
{
	return strcasecmp(*(const char *const *)a, *(const char *const *)b);
}

int repository_tracked(const struct repository *repository, const char *base,
		       const struct strv *paths, bool *tracked, struct sbx_error *err)
{
	_cleanup_strv_ struct strv full_paths = { 0 }, arguments = { 0 };
	_cleanup_buffer_ struct buffer listing = { 0 };
	_cleanup_free_ const char **names = NULL;
	bool fold_case;
	size_t count = 0;

	for (size_t i = 0; i < paths->count; i++)
		tracked[i] = false;
	if (!repository || paths->count == 0 || !repository->work_tree)
		return 0;

	int r = repository_ignores_case(repository, &fold_case, err);
	if (r < 0)
		return r;

	STRV_FOREACH(path, paths)
		strv_add_owned(&full_paths, path_join(repository_prefix(repository, base), path));
	strv_add_all(&arguments, "ls-files", "-z", "--recurse-submodules", "--");
	if (paths->count <= MAX_PATHSPECS && !fold_case)
		strv_extend(&arguments, strv_items(&full_paths));
	if (full_paths.failed || arguments.failed)
		return error_oom(err);

	r = host_git(&(struct host_git){ repository, .arguments = strv_items(&arguments) },
		     &listing, err);
	if (r < 0)
		return r;

	for (size_t at = 0; at < listing.size; at += strlen(listing.data + at) + 1) {
		if (array_grow(&names, count, sizeof(*names)) < 0)
			return error_oom(err);
		names[count++] = listing.data + at;
	}
	if (count == 0)
		return 0;

	int (*compare)(const void *, const void *) = fold_case ? compare_folded : compare_strings;
	qsort(names, count, sizeof(*names), compare);
	for (size_t i = 0; i < full_paths.count; i++)
		tracked[i] = bsearch(&full_paths.items[i], names, count, sizeof(*names), compare);
	return 0;
}
