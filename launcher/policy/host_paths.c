/*
 * --read, --write, --overlay, and the config's own safety.
 *
 * A sandbox that could change a config could grant itself anything at its next start. So no --write
 * may reach one, and where one lies in the base it is protected, or `apply` would carry the change
 * out. Both hold for the whole route to the file: a directory swapped for a symlink does as well as
 * an edit.
 */
#include <sys/stat.h>

#include "common/dot_git.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "fs/tree/rules.h"
#include "launcher/host/git/repository.h"
#include "launcher/host/masks.h"
#include "launcher/host/path.h"
#include "launcher/policy/resolve.h"

/* What --read must not show, or --write must not reach. */
struct sensitive_paths {
	struct route config;	     /* the one in use */
	struct route default_config; /* the one that a later run may use */
	struct route config_dir;     /* the directory of the default one */
	struct route state;
	struct strv masks;
	struct repository *repository;
};

static void sensitive_paths_clear(struct sensitive_paths *sensitive)
{
	route_clear(&sensitive->config);
	route_clear(&sensitive->default_config);
	route_clear(&sensitive->config_dir);
	route_clear(&sensitive->state);
	strv_clear(&sensitive->masks);
	repository_freep(&sensitive->repository);
}

/* Follows a path that must exist and may be shown. */
static int trace_shown(const struct sensitive_paths *sensitive, const char *typed,
		       struct route *out, struct stat *st, struct sbx_error *err)
{
	_cleanup_free_ char *absolute = NULL;

	int r = host_path_absolute(typed, &absolute, err);
	if (r >= 0)
		r = route_trace(absolute, out, err);
	if (r < 0)
		return r;

	if (path_below(out->end, sensitive->state.end))
		return error_set(err, -EPERM,
				 "it lies in sbx's state directory, which no sandbox sees");
	if (masks_cover(&sensitive->masks, out->end))
		return error_set(
			err, -EPERM,
			"it is masked, as a place for credentials or history; copy what the "
			"command needs to another place, or use --secret");
	if (path_below(out->end, "/proc"))
		return error_set(err, -EPERM, "the host's /proc would show its processes");
	if (stat(absolute, st) < 0)
		return error_set(err, -EINVAL, "%s; give a path that exists", errno_text(errno));
	return 0;
}

/* Either side of PATH:DEST may hold colons, so PATH is the longest start that exists. */
static int split_read(const char *text, char **ret_path, const char **ret_dest,
		      struct sbx_error *err)
{
	_cleanup_free_ char *path = strdup(text);
	struct stat st;

	if (!path)
		return error_oom(err);
	for (;;) {
		_cleanup_free_ char *absolute = NULL;
		char *colon = strrchr(path, ':');

		int r = host_path_absolute(path, &absolute, err);
		if (r < 0)
			return r;
		if (!colon || colon == path || lstat(absolute, &st) == 0)
			break;
		*colon = '\0';
	}

	const char *rest = text + strlen(path);
	if (streq(rest, ":"))
		return error_set(err, -EINVAL, "DEST is empty; leave out the colon");
	*ret_dest = *rest ? rest + 1 : NULL;
	*ret_path = TAKE_PTR(path);
	return 0;
}

/* If *@dest leads into the base through a symlink, replaces it with the direct path. */
static int respell_in_base(const char *base, char **dest, struct sbx_error *err)
{
	_cleanup_route_ struct route route = { 0 };

	if (!base || path_below(*dest, base))
		return 0;

	_cleanup_free_ char *parent = path_dirname(*dest);
	int r = parent ? route_trace(parent, &route, err) : error_oom(err);
	if (r < 0 || !path_below(route.end, base))
		return r;

	_cleanup_free_ char *inside = path_join(route.end, path_basename(*dest));
	return inside && text_replace(dest, inside) == 0 ? 0 : error_oom(err);
}

static int resolve_dest(const struct policy *policy, const char *typed, bool from_workspace,
			char **ret, struct sbx_error *err)
{
	_cleanup_free_ char *absolute = NULL, *dest = NULL;

	if (from_workspace && typed[0] != '/' && typed[0] != '~') {
		absolute = path_join(policy_workspace_path(policy), typed);
	} else {
		int r = host_path_absolute(typed, &absolute, err);
		if (r < 0)
			return r;
	}
	if (!absolute || path_normalize(absolute, &dest) < 0)
		return error_oom(err);

	int r = respell_in_base(policy->base, &dest, err);
	if (r < 0)
		return r;
	*ret = TAKE_PTR(dest);
	return 0;
}

static int check_dest(const struct policy *policy, const char *source, const char *dest,
		      struct sbx_error *err)
{
	const char *inside = path_below(dest, policy_workspace_path(policy));

	if (inside && !*inside)
		return error_set(err, -EINVAL,
				 "the workspace stands at '%s'; show it elsewhere with PATH:DEST",
				 dest);
	if (inside && path_has_dot_git(inside))
		return error_set(err, -EPERM, "nothing may be put in .git; choose another DEST");
	if (path_below(dest, "/proc") || streq(dest, "/dev") ||
	    (streq(dest, "/") && !streq(source, "/")))
		return error_set(err, -EINVAL, "'%s' is the sandbox's own; choose another DEST",
				 dest);
	return 0;
}

/* Adds a glob that matches @path, from the workspace's root, and nothing else. */
static void add_exact_glob(struct strv *globs, const char *before, const char *path,
			   const char *after)
{
	_cleanup_buffer_ struct buffer glob = { 0 };

	buffer_printf(&glob, "%s/", before);
	for (; *path; path++)
		buffer_printf(&glob, "%s%c", strchr("*?[\\ ", *path) ? "\\" : "", *path);
	buffer_append_string(&glob, after);
	strv_add_owned(globs, buffer_take(&glob));
}

/* --read of a part of the base only protects it: a mount would uncover what --hide hides there. */
static int protect_part_of_base(struct policy *policy, const char *inside, struct sbx_error *err)
{
	_cleanup_strv_ struct strv globs = { 0 };

	add_exact_glob(&globs, "", inside, "");
	return glob_sources_add(&policy->protect, &globs) < 0 ? error_oom(err) : 0;
}

static int add_read(struct policy *policy, const struct sensitive_paths *sensitive,
		    const char *text, struct sbx_error *err)
{
	_cleanup_free_ char *path = NULL, *dest = NULL;
	_cleanup_route_ struct route route = { 0 };
	const char *typed_dest;
	struct stat st;

	int r = split_read(text, &path, &typed_dest, err);
	if (r >= 0)
		r = trace_shown(sensitive, path, &route, &st, err);
	if (r < 0)
		return r;
	if (!S_ISDIR(st.st_mode) && !S_ISREG(st.st_mode))
		return error_set(err, -EINVAL,
				 "only a file or a directory can be made read-only; for anything "
				 "else use --write");

	r = resolve_dest(policy, typed_dest ? typed_dest : path, typed_dest, &dest, err);
	if (r >= 0)
		r = check_dest(policy, route.end, dest, err);
	if (r < 0)
		return r;

	const char *inside =
		policy->base_kind == BASE_DIRECTORY ? path_below(dest, policy->base) : NULL;
	if (inside && streq(route.end, dest))
		return protect_part_of_base(policy, inside, err);
	return read_paths_put(&policy->reads, &policy->read_count, route.end, dest) < 0
		       ? error_oom(err)
		       : 0;
}

/* What writing in @path would put at risk, or NULL. */
static const char *endangered_by(const struct policy *policy,
				 const struct sensitive_paths *sensitive, const char *path)
{
	const struct repository *repository = sensitive->repository;

	if (path_overlaps(path, policy_workspace_path(policy)))
		return policy->base ? "the base" : "the workspace";
	if (repository && (path_overlaps(path, repository->git_dir) ||
			   path_overlaps(path, repository->common_dir)))
		return "the base's git directory";
	if (route_is_exposed_to(&sensitive->state, path))
		return "sbx's state directory";
	if (route_is_exposed_to(&sensitive->config, path) ||
	    route_is_exposed_to(&sensitive->default_config, path) ||
	    path_below(path, sensitive->config_dir.end))
		return "sbx's config";
	return NULL;
}

/*
 * Adds @end, where @typed leads, to @list. If ~/.cache is a symlink, it must exist inside too, or
 * writes would go to the private home.
 */
static int add_with_alias(struct policy *policy, struct strv *list, const char *typed,
			  const char *end, struct sbx_error *err)
{
	_cleanup_free_ char *absolute = NULL, *alias = NULL;

	int r = host_path_absolute(typed, &absolute, err);
	if (r < 0)
		return r;
	if (strv_add_unique(list, end) < 0 || path_normalize(absolute, &alias) < 0 ||
	    (!streq(alias, end) && strv_add_unique(&policy->write_aliases, alias) < 0))
		return error_oom(err);
	return 0;
}

static int add_write(struct policy *policy, const struct sensitive_paths *sensitive,
		     const char *typed, struct sbx_error *err)
{
	_cleanup_route_ struct route route = { 0 };
	struct stat st;

	int r = trace_shown(sensitive, typed, &route, &st, err);
	if (r < 0)
		return r;

	const char *victim = endangered_by(policy, sensitive, route.end);
	if (victim)
		return error_set(err, -EPERM,
				 "it holds or lies in %s; choose a path apart from that", victim);
	return add_with_alias(policy, &policy->writes, typed, route.end, err);
}

/* Why @path cannot be an overlay, with the way out; or NULL. */
static const char *overlay_obstacle(const struct policy *policy, const char *path, mode_t mode)
{
	if (!S_ISDIR(mode) && !S_ISREG(mode))
		return "only a file or a directory can be copied on write; for anything else use "
		       "--write";
	if (path_below(path, policy_workspace_path(policy)))
		return "it lies in the workspace, which is copy-on-write already; to keep a "
		       "directory out of the diff, use --native";
	if (streq(path, "/") || streq(path, "/run") || path_below(path, "/dev") ||
	    path_below(path, "/sys"))
		return "the sandbox has its own; name the directories that the command writes";
	if (streq(path, "/etc") && geteuid() == 0)
		return "it would show what only root may read; name a path in it";
	if (strv_contains(&policy->writes, path))
		return "--write names it too; drop one of them";
	return NULL;
}

static int add_overlay(struct policy *policy, const struct sensitive_paths *sensitive,
		       const char *typed, struct sbx_error *err)
{
	_cleanup_route_ struct route route = { 0 };
	struct stat st;

	int r = trace_shown(sensitive, typed, &route, &st, err);
	if (r < 0)
		return r;

	const char *obstacle = overlay_obstacle(policy, route.end, st.st_mode);
	if (obstacle)
		return error_set(err, -EINVAL, "%s", obstacle);
	return add_with_alias(policy, &policy->overlays, typed, route.end, err);
}

/* Protects the file, and keeps each step on the way to it from becoming a file or a new symlink. */
static int protect_route(struct policy *policy, const struct route *route, struct sbx_error *err)
{
	_cleanup_strv_ struct strv globs = { 0 };

	STRV_FOREACH(step, &route->steps) {
		const char *inside = policy->base ? path_below(step, policy->base) : NULL;

		if (!inside || !*inside)
			continue;
		add_exact_glob(&globs, "", inside, "");
		if (!streq(step, route->end))
			add_exact_glob(&globs, "!", inside, "/");
	}
	return glob_sources_add(&policy->protect, &globs) < 0 ? error_oom(err) : 0;
}

static int protect_configs(struct policy *policy, struct sensitive_paths *sensitive,
			   struct sbx_error *err)
{
	_cleanup_free_ char *default_path = NULL;

	int r = config_default_path(&default_path, err);
	if (r < 0)
		return r;

	_cleanup_free_ char *directory = path_dirname(default_path);
	r = directory ? route_trace(directory, &sensitive->config_dir, err) : error_oom(err);
	if (r >= 0)
		r = route_trace(default_path, &sensitive->default_config, err);
	if (r >= 0)
		r = protect_route(policy, &sensitive->default_config, err);
	if (r >= 0)
		r = route_trace(policy->config_path, &sensitive->config, err);
	return r < 0 ? r : protect_route(policy, &sensitive->config, err);
}

int policy_resolve_host_paths(struct policy *policy, const struct source *given,
			      const char *state_dir, struct sbx_error *err)
{
	_cleanup_(sensitive_paths_clear) struct sensitive_paths sensitive = { 0 };
	_cleanup_strv_ struct strv reads = { 0 }, writes = { 0 }, overlays = { 0 };

	int r = protect_configs(policy, &sensitive, err);
	if (r >= 0)
		r = source_values(given, "read", &reads, err);
	if (r >= 0)
		r = source_values(given, "write", &writes, err);
	if (r >= 0)
		r = source_values(given, "overlay", &overlays, err);
	if (r < 0)
		return r;

	/* A fork may have another config, so what it inherits is checked again. */
	if (strv_extend(&writes, strv_items(&policy->writes)) < 0 ||
	    strv_extend(&overlays, strv_items(&policy->overlays)) < 0)
		return error_oom(err);
	if (reads.count == 0 && writes.count == 0 && overlays.count == 0)
		return 0;

	r = route_trace(state_dir, &sensitive.state, err);
	if (r >= 0)
		r = masks_collect(state_dir, &sensitive.masks, err);
	if (r >= 0 && policy->base)
		r = repository_discover(policy->base, &sensitive.repository, err);
	if (r < 0)
		return r;

	STRV_FOREACH(text, &reads) {
		r = add_read(policy, &sensitive, text, err);
		if (r < 0)
			return error_prefix(err, r, "--read '%s'", text);
	}
	STRV_FOREACH(text, &writes) {
		r = add_write(policy, &sensitive, text, err);
		if (r < 0)
			return error_prefix(err, r, "--write '%s'", text);
	}
	STRV_FOREACH(text, &overlays) {
		r = add_overlay(policy, &sensitive, text, err);
		if (r < 0)
			return error_prefix(err, r, "--overlay '%s'", text);
	}
	return 0;
}
