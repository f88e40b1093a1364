/* Finding the host's package caches, and showing each at the path that its tool uses. */
#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "common/walk.h"
#include "launcher/host/cache_table.h"
#include "launcher/host/masks.h"
#include "launcher/plan/provider/overlays.h"

/* A variable may lead here, but an overlay would show more than a cache, or replace our own. */
CONSTANT_STRV(never_covered, "/dev", "/etc", "/proc", "/run", "/tmp", "/usr", "/var/tmp");

struct found_cache {
	char *variable; /* the one that moved it, or NULL */
	char *value;	/* the directory that this names */
	char *path;	/* as its tool spells it */
	struct route route;
};

static void found_cache_clear(struct found_cache *found)
{
	free(found->variable);
	free(found->value);
	free(found->path);
	route_clear(&found->route);
}

static int locate(const struct package_cache *row, const char *home, struct found_cache *out)
{
	for (const char *const *moved_by = row->moved_by; *moved_by; moved_by++) {
		size_t size = strcspn(*moved_by, "/");
		_cleanup_free_ char *variable = strndup(*moved_by, size);

		if (!variable)
			return -ENOMEM;

		const char *value = getenv(variable);
		if (!value || value[0] != '/')
			continue;

		_cleanup_free_ char *first = strndup(value, strcspn(value, ":"));
		if (!first || path_normalize(first, &out->value) < 0)
			return -ENOMEM;
		out->variable = TAKE_PTR(variable);
		out->path = text_format("%s%s", out->value, *moved_by + size);
		return out->path ? 0 : -ENOMEM;
	}
	return (out->path = path_join(home, row->in_home)) ? 0 : -ENOMEM;
}

static bool is_safe_to_show(const struct mount_planner *planner, const struct route *route)
{
	const char *path = route->end;

	for (size_t i = 0; i < route->steps.count; i++) {
		const char *step = route->steps.items[i], *next = route->steps.items[i + 1];

		/* What holds for a directory holds for all below it, so the next step tells. */
		if (next && path_below(next, step))
			continue;
		if (masks_cover(&planner->masks, step) || sandbox_could_write(planner, step))
			return false;
	}
	return !path_below(planner->home, path) && !path_below(path, "/proc") &&
	       !strv_contains(&never_covered, path) && !path_holds_any(path, &never_covered);
}

/* Whether an option, or another cache, has decided what stands at @dest. */
static bool is_taken(const struct mount_planner *planner, const char *dest)
{
	const struct mount_entry *mount = mount_list_innermost(planner->mounts, dest);

	if (strv_contains(&planner->reserved, dest) || path_holds_any(dest, &planner->reserved))
		return true;
	if (!mount || mount_is_private(mount, planner->spec->state_dir))
		return path_below(dest, policy_workspace_path(planner->spec->policy));
	/* A copied directory stands for the directory of a variable, and has room for more. */
	if (mount->kind == MOUNT_CACHE)
		return streq(mount->dest, dest);
	if (mount->kind == MOUNT_READ)
		return !streq(mount->source, mount->dest);
	return mount_is_writable(mount);
}

/* A lasting home that a sandbox with a network has filled must go on serving a closed one. */
static bool home_has_its_own(const struct mount_planner *planner, const char *dest)
{
	const char *in_home = path_below(dest, planner->home);
	_cleanup_strv_ struct strv names = { 0 };

	if (!planner->spec->policy->home || !in_home)
		return false;

	_cleanup_close_ int home = open_directory_at(AT_FDCWD, planner->spec->home_dir);
	_cleanup_close_ int own = home < 0 ? home : open_beneath(home, in_home, O_LOOKUP);
	return own >= 0 && list_names_at(own, ".", &names) >= 0 && names.count > 0;
}

/* Where a mount must go for @path to lead to it. NULL if there is no such place. */
static char *find_dest(struct mount_planner *planner, const char *path)
{
	const char *in_home = path_below(path, planner->named_home);
	_cleanup_free_ char *dest = in_home ? path_join(planner->home, in_home) : strdup(path);

	planner->mounts->failed |= !dest;
	/* Where the host's directories show, so do its symlinks. */
	if (dest && planner_shows(planner, dest))
		return resolve_and_show_links(planner, dest);
	return TAKE_PTR(dest);
}

/* A tool also writes beside its cache, as Gradle does, so give it an empty directory around it. */
static void make_writable(struct mount_planner *planner, struct launch *launch,
			  const char *directory)
{
	const struct mount_entry *mount = mount_list_innermost(planner->mounts, directory);
	struct stat status;

	if (lstat(directory, &status) < 0 || !S_ISDIR(status.st_mode))
		return;
	if ((mount && mount->kind != MOUNT_EMPTY) || path_below(directory, planner->named_home) ||
	    path_holds_any(directory, &never_covered) || is_taken(planner, directory))
		return;
	strv_add(&launch->cache_copies, directory);
	mount_list_add(planner->mounts, MOUNT_CACHE, directory, directory);
}

static int show_cache(struct mount_planner *planner, struct launch *launch,
		      const struct package_cache *row, struct sbx_error *err)
{
	_cleanup_(found_cache_clear) struct found_cache found = { 0 };
	struct stat status;

	if (locate(row, planner->named_home, &found) < 0)
		return error_oom(err);
	if (stat(found.path, &status) < 0 || !S_ISDIR(status.st_mode))
		return 0;

	int r = route_trace(found.path, &found.route, err);
	if (r < 0 || !is_safe_to_show(planner, &found.route))
		return r;

	_cleanup_free_ char *dest = find_dest(planner, found.path);
	if (!dest || is_taken(planner, dest) || home_has_its_own(planner, dest))
		return 0;

	if (found.variable) {
		strv_env_set(&launch->env, found.variable, found.value);
		if (!streq(found.value, found.path))
			make_writable(planner, launch, found.value);
	}
	if (row->setting)
		strv_env_put(&launch->env, row->setting);
	if (row->path_variable)
		strv_env_set(&launch->env, row->path_variable, found.path);
	return show_overlay(planner, launch, MOUNT_CACHE, found.route.end, dest, err);
}

int show_caches(struct mount_planner *planner, struct launch *launch, struct sbx_error *err)
{
	int r = 0;

	for (const struct package_cache *row = package_caches; r >= 0 && row->in_home; row++)
		r = show_cache(planner, launch, row, err);
	return r;
}
