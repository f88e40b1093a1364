/*
 * A file is a project secret by its name, if the base has it and git does not track it. So a
 * command may still make a .env where there is none, and a virtual environment may be called .env.
 * The base is asked each time, since the host may write a secret while a command runs. The index is
 * read once, before the keeper confines itself: a file that is tracked later stays hidden.
 *
 * A revision holds only what git tracks, so only settings such as .npmrc matter. They are always
 * stripped, and are protected if the work tree's file, which `apply` would replace, has a token.
 * That too is read once: the keeper of a revision cannot read the work tree.
 */
#include "launcher/policy/project_secrets.h"

#include <fcntl.h>

#include "common/file.h"
#include "common/glob.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/secret_names.h"
#include "common/text.h"
#include "common/tool_secrets.h"
#include "fs/git/index_entries.h"
#include "fs/layer/blob.h"
#include "launcher/host/git/files.h"
#include "launcher/host/git/repository.h"

#define RULE_SECRET "project secret"

enum {
	SETTINGS_SIZE_MAX = 1 << 20,
	MODE_GITLINK = 0160000,
	SUBMODULE_DEPTH_MAX = 8,
	/* Only the notice is bounded by these. */
	ANNOUNCED_DIRECTORIES = 64,
	ANNOUNCED_NAMES = 5,
};

struct project_secrets {
	int base_fd;
	bool is_revision;
	struct glob_rules **reveal;
	size_t reveal_count;
	struct strv tracked;	/* of the files that have a secret's name, from the base */
	struct strv with_token; /* for a revision: the settings among them that hold one */
};

static void project_secrets_free(void *data)
{
	struct project_secrets *secrets = data;

	if (!secrets)
		return;
	closep(&secrets->base_fd);
	for (size_t i = 0; i < secrets->reveal_count; i++)
		glob_rules_free(secrets->reveal[i]);
	free(secrets->reveal);
	strv_clear(&secrets->tracked);
	strv_clear(&secrets->with_token);
	free(secrets);
}
DEFINE_CLEANUP(struct project_secrets *, project_secrets_free)

/* Also true if that cannot be told. */
static bool holds_token(int base_fd, const char *path)
{
	_cleanup_buffer_ struct buffer text = { 0 };
	_cleanup_blob_ struct blob blob = BLOB_INIT;

	return blob_open(base_fd, path, O_RDONLY, &blob, NULL) < 0 ||
	       blob_read_all(&blob, SETTINGS_SIZE_MAX, &text) < 0 ||
	       tool_secrets_found(path, text.data, text.size);
}

/* Protected, so that `apply` never puts the stripped text in place of the real one. */
static struct verdict settings_verdict(bool has_token)
{
	if (!has_token)
		return (struct verdict){ .traits = PATH_STRIPPED };
	return (struct verdict){ PATH_STRIPPED | PATH_READ_ONLY | PATH_PROTECTED, RULE_SECRET };
}

static struct verdict check(const void *data, const char *path)
{
	const struct project_secrets *secrets = data;
	const struct verdict none = { 0 }, hidden = { PATH_HIDDEN, RULE_SECRET };
	enum secret_file kind = secret_file_kind(path);
	struct stat status;

	if (kind == SECRET_FILE_NONE)
		return none;
	for (size_t i = 0; i < secrets->reveal_count; i++)
		if (glob_rules_match(secrets->reveal[i], path, false))
			return none;

	bool is_settings = kind == SECRET_FILE_SETTINGS;
	if (!is_settings && (secrets->is_revision || strv_contains(&secrets->tracked, path)))
		return none;
	if (secrets->is_revision)
		return settings_verdict(strv_contains(&secrets->with_token, path));
	if (fstatat(secrets->base_fd, path, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT || errno == ENOTDIR ? none : hidden;
	if (!is_settings)
		return S_ISDIR(status.st_mode) ? none : hidden;
	return settings_verdict(S_ISREG(status.st_mode) && holds_token(secrets->base_fd, path));
}

struct tracked_search {
	const char *base;
	const char *work_tree;
	unsigned depth;
	struct strv *out;
};

static int find_tracked(const char *directory, struct tracked_search search);

static int note_tracked(void *userdata, const char *path, uint32_t mode)
{
	const struct tracked_search *search = userdata;

	if (mode != MODE_GITLINK && secret_file_kind(path) == SECRET_FILE_NONE)
		return 0;

	_cleanup_free_ char *absolute = path_join(search->work_tree, path);
	if (!absolute)
		return -ENOMEM;

	const char *inside = path_below(absolute, search->base);
	if (!inside)
		return 0;
	return mode == MODE_GITLINK ? find_tracked(absolute, *search)
				    : strv_add(search->out, inside);
}

/* In a repository that cannot be read, nothing counts as tracked. 0 or -ENOMEM. */
static int find_tracked(const char *directory, struct tracked_search search)
{
	_cleanup_(repository_freep) struct repository *repository = NULL;
	_cleanup_buffer_ struct buffer index = { 0 };

	int r = search.depth < SUBMODULE_DEPTH_MAX
			? repository_discover(directory, &repository, NULL)
			: 0;
	if (r < 0 || !repository || !repository->work_tree)
		return r == -ENOMEM ? r : 0;
	/* A submodule that is not checked out leads back to its parent. */
	if (search.depth > 0 && !streq(repository->work_tree, directory))
		return 0;

	search.work_tree = repository->work_tree;
	search.depth++;
	_cleanup_close_ int fd = git_file_open(repository->git_dir, "index", GIT_FILE_NO_LINKS);
	r = fd < 0 ? fd : read_all(fd, INDEX_SIZE_MAX, &index);
	if (r >= 0)
		r = index_entries_visit(&index, false, note_tracked, &search);
	return r == -ENOMEM ? r : 0;
}

static int find_tokens(struct project_secrets *secrets)
{
	STRV_FOREACH(path, &secrets->tracked)
		if (secret_file_kind(path) == SECRET_FILE_SETTINGS &&
		    faccessat(secrets->base_fd, path, F_OK, 0) == 0 &&
		    holds_token(secrets->base_fd, path) && strv_add(&secrets->with_token, path) < 0)
			return -ENOMEM;
	return 0;
}

/* Leaves *@ret alone if @policy hides none. With a NULL @tracked, it reads the index. */
static int project_secrets_new(const struct policy *policy, const struct strv *tracked,
			       struct project_secrets **ret, struct sbx_error *err)
{
	if (!policy_is_open(policy) || !policy->base)
		return 0;

	_cleanup_(project_secrets_freep) struct project_secrets *secrets =
		calloc(1, sizeof(*secrets));
	if (!secrets)
		return error_oom(err);

	secrets->is_revision = policy->base_kind == BASE_REVISION;
	/* A base that is gone has no secrets, and is reported by whoever needs it. */
	secrets->base_fd = open(policy->base, O_LOOKUP | O_CLOEXEC);
	if (secrets->base_fd < 0 && (errno == ENOENT || errno == ENOTDIR))
		return 0;
	if (secrets->base_fd < 0)
		return error_errno(err, negative_errno(), "cannot open '%s'", policy->base);

	for (size_t i = 0; i < policy->reveal.count; i++) {
		if (array_grow(&secrets->reveal, i, sizeof(struct glob_rules *)) < 0)
			return error_oom(err);

		int r = glob_rules_new(strv_items(&policy->reveal.lists[i]), 0, &secrets->reveal[i],
				       err);
		if (r < 0)
			return r;
		secrets->reveal_count++;
	}

	const struct tracked_search search = { .base = policy->base, .out = &secrets->tracked };
	if (tracked ? strv_extend(&secrets->tracked, strv_items(tracked)) < 0
		    : find_tracked(policy->base, search) < 0 ||
			      (secrets->is_revision && find_tokens(secrets) < 0))
		return error_oom(err);
	*ret = TAKE_PTR(secrets);
	return 0;
}

static bool withholds_tracked(const struct project_secrets *secrets)
{
	STRV_FOREACH(path, &secrets->tracked)
		if (verdict_withholds(check(secrets, path)))
			return true;
	return false;
}

int project_secrets_make_check(const struct policy *policy, const struct strv *tracked,
			       struct path_check *ret, struct sbx_error *err)
{
	struct project_secrets *secrets = NULL;

	int r = project_secrets_new(policy, tracked, &secrets, err);
	if (r >= 0 && secrets)
		*ret = (struct path_check){ check, project_secrets_free, secrets,
					    withholds_tracked(secrets) };
	return r;
}

int project_secrets_add(struct rules *rules, const struct policy *policy, struct sbx_error *err)
{
	struct path_check rule = { 0 };

	int r = project_secrets_make_check(policy, NULL, &rule, err);
	if (r >= 0)
		rules_set_check(rules, rule);
	return r;
}

int project_secrets_list_tracked(const struct policy *policy, struct strv *out,
				 struct sbx_error *err)
{
	_cleanup_(project_secrets_freep) struct project_secrets *secrets = NULL;

	int r = project_secrets_new(policy, NULL, &secrets, err);
	if (r < 0 || !secrets)
		return r;
	if (strv_extend(out, strv_items(&secrets->tracked)) < 0)
		return error_oom(err);
	return withholds_tracked(secrets);
}

/* Adds what has a secret's name in @directory to @named, and its directories to @queue. */
static void search_directory(int base_fd, const char *directory, struct strv *queue,
			     struct strv *named)
{
	_cleanup_closedir_ DIR *listing = NULL;
	struct dirent *entry;

	if (open_listing_at(base_fd, *directory ? directory : ".", &listing) < 0)
		return;
	while (listing_next(listing, &entry) > 0) {
		const char *name = entry->d_name;
		_cleanup_free_ char *path = path_join(directory, name);

		if (!path)
			return;
		if (secret_file_kind(path) != SECRET_FILE_NONE)
			strv_add(named, path);
		else if (entry->d_type == DT_DIR && (name[0] != '.' || streq(name, ".cargo")) &&
			 !streq(name, "node_modules") && queue->count < ANNOUNCED_DIRECTORIES)
			strv_add(queue, path);
	}
}

void project_secrets_announce(const struct policy *policy, const struct reporter *reporter)
{
	_cleanup_(project_secrets_freep) struct project_secrets *secrets = NULL;
	_cleanup_strv_ struct strv queue = { 0 }, named = { 0 }, found = { 0 };
	_cleanup_buffer_ struct buffer names = { 0 };

	if (!policy_is_open(policy) || !policy->base)
		return;

	_cleanup_close_ int base_fd = open(policy->base, O_LOOKUP | O_CLOEXEC);
	strv_add(&queue, "");
	for (size_t i = 0; base_fd >= 0 && i < queue.count; i++)
		search_directory(base_fd, queue.items[i], &queue, &named);

	/* Most projects have none, and are spared reading the index. */
	if (named.count == 0 || project_secrets_new(policy, NULL, &secrets, NULL) < 0 || !secrets)
		return;
	STRV_FOREACH(path, &named)
		if (verdict_withholds(check(secrets, path)))
			strv_add_owned(&found, text_quote(path));

	strv_sort(&found);
	for (size_t i = 0; i < found.count && i < ANNOUNCED_NAMES; i++)
		buffer_printf(&names, "%s%s", i > 0 ? ", " : "", found.items[i]);
	if (found.count > 0 && !names.failed)
		report_notice(reporter,
			      "this sandbox has a way out, so it does not get the secrets in %s%s; "
			      "to show one, use --reveal GLOB",
			      names.data, found.count > ANNOUNCED_NAMES ? " and others" : "");
}
