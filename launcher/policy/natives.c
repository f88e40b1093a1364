/*
 * --native. --protect and --hide have no effect inside a native directory, so none may be where one
 * of their globs applies. A glob like "*.lock" could match below any directory; it counts only
 * where the base holds a file that it matches.
 */
#include <fcntl.h>
#include <sys/stat.h>

#include "common/dot_git.h"
#include "common/file.h"
#include "common/glob.h"
#include "common/path.h"
#include "fs/tree/rules.h"
#include "launcher/policy/resolve.h"

static int refuse_rule(const char *option, const char *rule, const char *path,
		       struct sbx_error *err)
{
	return error_set(
		err, -EPERM,
		"--%s '%s' applies at '%s', and cannot hold in a native directory; drop or "
		"narrow one of the two",
		option, rule, path);
}

/* Adds the subdirectories of @directory, a path from the base, to @pending. */
static int search_directory(int base_fd, const char *directory, const struct glob_rules *rules,
			    struct strv *pending, struct sbx_error *err)
{
	_cleanup_closedir_ DIR *listing = NULL;
	struct dirent *entry;
	struct stat st;

	int r = open_listing_at(base_fd, directory, &listing);
	if (r == -ENOENT || r == -ENOTDIR || r == -ELOOP)
		return 0;

	while (r >= 0 && (r = listing_next(listing, &entry)) > 0) {
		_cleanup_free_ char *path = path_join(directory, entry->d_name);
		bool is_directory = entry->d_type == DT_DIR;
		const char *rule;

		if (!path)
			return error_oom(err);
		if (entry->d_type == DT_UNKNOWN)
			is_directory = fstatat(base_fd, path, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
				       S_ISDIR(st.st_mode);
		if (glob_rules_match_last(rules, path, is_directory, &rule) == GLOB_MATCHED)
			return refuse_rule("protect", rule, path, err);
		if (is_directory)
			r = strv_add_owned(pending, TAKE_PTR(path));
	}
	return r < 0 ? error_errno(err, r, "cannot look for protected files in '%s'", directory)
		     : 0;
}

static int search_base(const char *base, const char *native, const struct glob_rules *rules,
		       struct sbx_error *err)
{
	_cleanup_strv_ struct strv pending = { 0 };

	_cleanup_close_ int base_fd = open(base, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (base_fd < 0)
		return error_errno(err, negative_errno(), "cannot open '%s'", base);

	int r = strv_add(&pending, native) < 0 ? error_oom(err) : 0;
	for (size_t i = 0; r >= 0 && i < pending.count; i++)
		r = search_directory(base_fd, pending.items[i], rules, &pending, err);
	return r;
}

static int check_globs(const struct policy *policy, const struct strv *globs, bool hide,
		       const char *native, struct sbx_error *err)
{
	_cleanup_(glob_rules_freep) struct glob_rules *rules = NULL;

	int r = glob_rules_new(strv_items(globs), 0, &rules, err);
	if (r < 0)
		return r;

	const char *rule = glob_rules_match(rules, native, true);
	/* A native directory starts empty, so what is hidden below it stays unseen. */
	if (hide)
		return rule ? refuse_rule("hide", rule, native, err) : 0;
	if (!rule)
		rule = glob_rules_reach_below(rules, native, GLOB_REACH_ANCHORED);
	if (rule)
		return refuse_rule("protect", rule, native, err);
	if (policy->base && glob_rules_reach_below(rules, native, GLOB_REACH_ANY))
		return search_base(policy->base, native, rules, err);
	return 0;
}

static int check_native(const struct policy *policy, const char *native, struct sbx_error *err)
{
	int r = 0;

	if (path_has_dot_git(native))
		return error_set(err, -EPERM, "nothing may be put in .git");
	STRV_FOREACH(other, &policy->natives)
		if (other != native && path_below(native, other))
			return error_set(err, -EINVAL,
					 "it lies in the native directory '%s'; drop it", other);
	for (size_t i = 0; i < policy->read_count; i++) {
		const char *dest = path_below(policy->reads[i].dest, policy_workspace_path(policy));

		if (dest && path_overlaps(dest, native))
			return error_set(err, -EINVAL,
					 "--read is shown at '%s'; drop one of the two", dest);
	}

	for (size_t i = 0; r >= 0 && i < policy->protect.count; i++)
		r = check_globs(policy, &policy->protect.lists[i], false, native, err);
	for (size_t i = 0; r >= 0 && i < policy->hide.count; i++)
		r = check_globs(policy, &policy->hide.lists[i], true, native, err);
	return r;
}

static int add_native(struct policy *policy, const char *typed, struct sbx_error *err)
{
	_cleanup_free_ char *normal = NULL;
	const char *inside = NULL;

	int r = path_normalize(typed, &normal);
	if (r == -ENOMEM)
		return error_oom(err);
	if (r >= 0)
		inside = typed[0] == '/' ? path_below(normal, policy_workspace_path(policy))
					 : normal;
	if (!inside || !*inside)
		return error_set(err, -EINVAL,
				 "--native '%s': give a directory below the workspace's root, such "
				 "as node_modules",
				 typed);
	return strv_add_unique(&policy->natives, inside) < 0 ? error_oom(err) : 0;
}

int policy_resolve_natives(struct policy *policy, const struct source *given, struct sbx_error *err)
{
	_cleanup_strv_ struct strv typed = { 0 };

	int r = source_values(given, "native", &typed, err);
	for (size_t i = 0; r >= 0 && i < typed.count; i++)
		r = add_native(policy, typed.items[i], err);
	if (r < 0)
		return r;

	STRV_FOREACH(native, &policy->natives) {
		r = check_native(policy, native, err);
		if (r < 0)
			return error_prefix(err, r, "--native '%s'", native);
	}
	return 0;
}
