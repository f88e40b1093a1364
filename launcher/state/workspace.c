/* The rules and the base that a spec gives its workspace. */
#include "launcher/state/workspace.h"

#include "common/dot_git.h"
#include "common/path.h"
#include "common/platform.h"
#include "fs/tree/tree.h"
#include "launcher/host/git/query.h"
#include "launcher/host/masks.h"
#include "launcher/policy/project_secrets.h"
#include "launcher/state/git_layout.h"

static int open_base(const struct sandbox_spec *spec, struct base **ret, struct sbx_error *err)
{
	const struct policy *policy = spec->policy;

	if (policy->base_kind == BASE_REVISION)
		return repository_open_revision(spec->repository, policy->base, NULL, ret, err);
	if (policy->base_kind == BASE_DIRECTORY)
		return base_open_directory(policy->base, ret, err);
	return base_open_empty(ret, err);
}

static int add_globs(struct rules *rules, const struct policy *policy, struct sbx_error *err)
{
	int r = 0;

	for (size_t i = 0; i < policy->protect.count && r == 0; i++)
		r = rules_protect(rules, strv_items(&policy->protect.lists[i]), err);
	for (size_t i = 0; i < policy->hide.count && r == 0; i++)
		r = rules_hide(rules, strv_items(&policy->hide.lists[i]), err);
	return r;
}

/* For a base that holds the home, or sbx's own state. A revision of one may hold secrets too. */
static int add_masks(struct rules *rules, const struct sandbox_spec *spec, const struct strv *masks,
		     struct sbx_error *err)
{
	_cleanup_strv_ struct strv collected = { 0 };

	int r = masks ? 0 : masks_collect(spec->state_dir, &collected, err);
	if (r < 0)
		return r;

	STRV_FOREACH(mask, masks ?: &collected) {
		const char *inside = path_below(mask, spec->policy->base);

		if (inside && *inside && rules_mask(rules, inside) < 0)
			return error_oom(err);
	}
	return 0;
}

static int add_git_dir(struct rules *rules, const char *base, const char *git_dir)
{
	const char *inside = path_below(base, git_dir) ? "" : path_below(git_dir, base);

	return inside && !path_has_dot_git(inside) ? rules_add_git_dir(rules, inside) : 0;
}

static int add_git_dirs(struct rules *rules, const struct sandbox_spec *spec)
{
	const struct repository *repository = spec->repository;
	const struct policy *policy = spec->policy;

	/* What a bare repository's revision holds are files of the project, not of git's. */
	if (!repository || (policy->base_kind == BASE_REVISION && !repository->work_tree))
		return 0;

	int r = add_git_dir(rules, policy->base, repository->git_dir);
	return r < 0 ? r : add_git_dir(rules, policy->base, repository->common_dir);
}

static int add_mount_points(struct rules *rules, const struct sandbox_spec *spec)
{
	const struct policy *policy = spec->policy;
	int r = sandbox_git_covers_dot_git(spec) ? rules_add_mount_point(rules, ".git", true) : 0;

	for (size_t i = 0; i < policy->natives.count && r == 0; i++)
		r = rules_add_mount_point(rules, policy->natives.items[i], true);

	for (size_t i = 0; i < policy->read_count && r == 0; i++) {
		const struct read_path *read = &policy->reads[i];
		const char *inside = path_below(read->dest, policy_workspace_path(policy));
		struct stat status;

		/* A source that is gone fails the next command, and need not fail a review. */
		if (inside && *inside)
			r = rules_add_mount_point(rules, inside,
						  stat(read->source, &status) < 0 ||
							  S_ISDIR(status.st_mode));
	}
	return r;
}

static int make_rules(const struct sandbox_spec *spec, const struct strv *masks, struct rules **ret,
		      struct sbx_error *err)
{
	static const enum git_access git_access[] = {
		[GIT_READONLY] = GIT_ACCESS_READ,
		[GIT_PRIVATE] = GIT_ACCESS_WRITE,
		[GIT_NONE] = GIT_ACCESS_NONE,
	};
	_cleanup_(rules_freep) struct rules *rules = NULL;

	if (rules_new(git_access[spec->policy->git], &rules) < 0 || add_git_dirs(rules, spec) < 0 ||
	    add_mount_points(rules, spec) < 0)
		return error_oom(err);

	int r = add_globs(rules, spec->policy, err);
	if (r == 0 && spec->policy->base)
		r = add_masks(rules, spec, masks, err);
	if (r == 0)
		r = project_secrets_add(rules, spec->policy, err);
	if (r < 0)
		return r;

	*ret = TAKE_PTR(rules);
	return 0;
}

/* When the sandbox was made, by the file system's clock: the lock file is never written after. */
static int find_creation_time(const struct sandbox_spec *spec, struct timespec *ret,
			      struct sbx_error *err)
{
	_cleanup_free_ char *path = path_join(spec->dir, SANDBOX_LOCK_FILE);
	struct stat status;

	if (!path)
		return error_oom(err);
	if (stat(path, &status) < 0 && stat(spec->dir, &status) < 0)
		return error_errno(err, -errno, "cannot open the sandbox '%s'",
				   sandbox_label(spec));
	*ret = status.st_mtim;
	return 0;
}

/* A NULL @options.upper_path stands for the sandbox's own. NULL @masks are collected here. */
static int open_tree(const struct sandbox_spec *spec, const struct strv *masks,
		     struct tree_options options, bool with_base, struct tree **ret,
		     struct sbx_error *err)
{
	_cleanup_free_ char *own_upper = path_join(spec->dir, SANDBOX_UPPER);
	_cleanup_(rules_freep) struct rules *rules = NULL;
	struct base *base;

	if (!options.upper_path)
		options.upper_path = own_upper;

	int r = own_upper ? find_creation_time(spec, &options.born, err) : error_oom(err);
	if (r == 0)
		r = make_rules(spec, masks, &rules, err);
	if (r == 0)
		r = with_base ? open_base(spec, &base, err) : base_open_empty(&base, err);
	return r < 0 ? r : tree_open(base, TAKE_PTR(rules), &options, ret, err);
}

int sandbox_open_tree(const struct sandbox_spec *spec, bool writable, struct tree **ret,
		      struct sbx_error *err)
{
	return open_tree(spec, NULL, (struct tree_options){ .writable = writable }, true, ret, err);
}

int sandbox_open_tree_to_serve(const struct sandbox_spec *spec, const struct strv *masks,
			       struct tree **ret, struct sbx_error *err)
{
	return open_tree(spec, masks, (struct tree_options){ .writable = true }, true, ret, err);
}

int sandbox_open_tree_at(const struct sandbox_spec *spec, int64_t checkpoint, struct tree **ret,
			 struct sbx_error *err)
{
	const struct tree_options options = { .checkpoint = checkpoint < 0 ? NULL : &checkpoint };

	return open_tree(spec, NULL, options, true, ret, err);
}

int sandbox_open_tree_without_base(const struct sandbox_spec *spec, struct tree **ret,
				   struct sbx_error *err)
{
	return open_tree(spec, NULL, (struct tree_options){ .writable = false }, false, ret, err);
}

int sandbox_open_tree_copy(const struct sandbox_spec *spec, const char *upper_path,
			   struct tree **ret, struct sbx_error *err)
{
	const struct tree_options options = { .upper_path = upper_path, .writable = true };

	return open_tree(spec, NULL, options, true, ret, err);
}
