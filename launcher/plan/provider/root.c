/* Planning what a command sees of the file system. Later entries go on top of earlier ones. */
#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/host/masks.h"
#include "launcher/host/sockets.h"
#include "launcher/plan/git/git_mounts.h"
#include "launcher/plan/provider/machine.h"
#include "launcher/plan/provider/network.h"
#include "launcher/plan/provider/overlays.h"
#include "launcher/plan/provider/provider.h"
#include "launcher/plan/provider/show.h"

static const char *const system_paths[] = {
	"/usr",		 "/bin",
	"/sbin",	 "/lib",
	"/lib32",	 "/lib64",
	"/libx32",	 "/opt",
	"/nix/store",	 "/gnu/store",
	"/snap",	 "/sys/devices/system",
	"/var/lib/dpkg", "/var/lib/ca-certificates",
};

/* The sandbox has its own of these, or none, even under `--read /`. */
CONSTANT_STRV(never_from_host, "/dev", "/proc", "/run", "/tmp");

static void show(struct mount_planner *planner, enum mount_kind kind, const char *source,
		 const char *dest)
{
	if (kind == MOUNT_READ && streq(source, "/etc"))
		kind = MOUNT_PUBLIC;
	show_masked(planner, kind, source, dest);
}

/* For a part of the host that no option names: it gives way to one that an option does name. */
static void show_unless_reserved(struct mount_planner *planner, const char *source,
				 const char *dest)
{
	if (!strv_contains(&planner->reserved, dest))
		show(planner, MOUNT_READ, source, dest);
}

static void show_followed(struct mount_planner *planner, const char *path)
{
	_cleanup_free_ char *resolved = resolve_and_show_links(planner, path);

	if (resolved && !planner_shows(planner, resolved))
		show_unless_reserved(planner, resolved, resolved);
}

static void show_whole_host(struct mount_planner *planner, const char *dest)
{
	_cleanup_strv_ struct strv names = { 0 };

	planner->mounts->failed |= list_names_at(AT_FDCWD, "/", &names) < 0;

	STRV_FOREACH(name, &names) {
		_cleanup_free_ char *source = path_join("/", name), *inside = path_join(dest, name);
		_cleanup_free_ char *target = NULL;

		if (!source || !inside)
			planner->mounts->failed = true;
		else if (path_below_any(source, &never_from_host))
			continue;
		else if (read_link_at(AT_FDCWD, source, &target) == 0)
			mount_list_add(planner->mounts, MOUNT_SYMLINK, target, inside);
		else
			show_unless_reserved(planner, source, inside);
	}
}

/* The host may have changed since @option named @source. */
static int check_named(const struct mount_planner *planner, const char *option, const char *source,
		       struct sbx_error *err)
{
	_cleanup_free_ char *present = realpath(source, NULL);
	if (!present)
		return error_errno(err, negative_errno(), "cannot show %s '%s'", option, source);
	if (!streq(present, source))
		return error_set(err, -EPERM, "%s '%s' has become a symlink; make a new sandbox",
				 option, source);
	if (masks_cover(&planner->masks, source))
		return error_set(err, -EPERM,
				 "%s '%s' now holds credentials or history; make a new sandbox",
				 option, source);
	return 0;
}

static int show_named(struct mount_planner *planner, enum mount_kind kind, const char *source,
		      const char *dest, struct sbx_error *err)
{
	int r = check_named(planner, kind == MOUNT_READ ? "--read" : "--write", source, err);
	if (r < 0)
		return r;

	/* "/lib/x" may be "/usr/lib/x" by a symlink, which the sandbox then needs too. */
	_cleanup_free_ char *aliased = streq(source, dest) ? NULL : realpath(dest, NULL);
	if (aliased && streq(aliased, source) && !sandbox_could_write(planner, dest)) {
		free(resolve_and_show_links(planner, dest));
		dest = source;
	}

	if (streq(source, "/"))
		show_whole_host(planner, dest);
	else if (kind == MOUNT_WRITE || !strv_contains(&planner->spec->policy->writes, dest))
		show(planner, kind, source, dest);
	return 0;
}

/* Where a mount at @dest must go, since "/bin" and the home may be symlinks inside too. */
static char *true_dest(const struct mount_planner *planner, const char *dest)
{
	const char *link = path_below(dest, planner->named_home) ? planner->named_home : NULL;

	for (size_t i = 0; !link && planner->host_system && i < ARRAY_SIZE(system_paths); i++)
		if (path_below(dest, system_paths[i]))
			link = system_paths[i];

	_cleanup_free_ char *target = link ? realpath(link, NULL) : NULL;
	return target ? path_join(target, path_below(dest, link)) : strdup(dest);
}

static int show_policy_paths(struct mount_planner *planner, struct sbx_error *err)
{
	const struct policy *policy = planner->spec->policy;
	int r = 0;

	for (size_t i = 0; r == 0 && i < policy->read_count; i++) {
		_cleanup_free_ char *dest = true_dest(planner, policy->reads[i].dest);

		r = dest ? show_named(planner, MOUNT_READ, policy->reads[i].source, dest, err)
			 : error_oom(err);
	}
	STRV_FOREACH(path, &policy->writes)
		if (r == 0)
			r = show_named(planner, MOUNT_WRITE, path, path, err);
	STRV_FOREACH(alias, &policy->write_aliases)
		free(resolve_and_show_links(planner, alias));
	return r;
}

static int show_named_overlays(struct mount_planner *planner, struct launch *launch,
			       struct sbx_error *err)
{
	STRV_FOREACH(path, &planner->spec->policy->overlays) {
		int r = check_named(planner, "--overlay", path, err);
		if (r >= 0)
			r = show_overlay(planner, launch, MOUNT_OVERLAY, path, path, err);
		if (r < 0)
			return r;
	}
	return 0;
}

/* Takes @source. */
static void add_own(struct mount_planner *planner, char *source, const char *dest)
{
	if (source)
		mount_list_add(planner->mounts, MOUNT_WRITE, source, dest);
	else
		planner->mounts->failed = true;
	free(source);
}

static void show_workspace(struct mount_planner *planner)
{
	const char *root = policy_workspace_path(planner->spec->policy);

	mount_list_add(planner->mounts, MOUNT_WORKSPACE, NULL, root);
	STRV_FOREACH(native, &planner->spec->policy->natives) {
		_cleanup_free_ char *dest = path_join(root, native);

		add_own(planner, sandbox_native_dir(planner->spec, native), dest);
	}
}

static bool is_untouched(const struct mount_list *mounts, const char *path)
{
	for (size_t i = 0; i < mounts->count; i++)
		if (path_overlaps(path, mounts->entries[i].dest))
			return false;
	return true;
}

/* `--read /` leaves out a home below /tmp. A home that is /tmp itself stays the private /tmp. */
static bool home_was_left_out(const struct mount_planner *planner)
{
	const struct mount_entry *mount = mount_list_innermost(planner->mounts, planner->home);

	if (!path_below_any(planner->home, &never_from_host) || streq(planner->home, "/tmp"))
		return false;
	return !mount || (mount->kind != MOUNT_EMPTY && !planner_shows(planner, planner->home));
}

static bool policy_shows_home(const struct mount_planner *planner)
{
	const struct policy *policy = planner->spec->policy;

	for (size_t i = 0; i < policy->read_count; i++)
		if (path_below(planner->home, policy->reads[i].source) &&
		    (path_below(planner->home, policy->reads[i].dest) ||
		     path_below(planner->named_home, policy->reads[i].dest)) &&
		    access(planner->home, F_OK) == 0)
			return true;
	return sandbox_could_write(planner, planner->home) ||
	       path_below_any(planner->home, &policy->overlays);
}

static void list_reserved(struct mount_planner *planner, bool private_home)
{
	const struct policy *policy = planner->spec->policy;

	strv_add_all(&planner->reserved, policy_workspace_path(policy), INIT_INSIDE);
	if (private_home)
		strv_add(&planner->reserved, planner->home);
	strv_extend(&planner->reserved, strv_items(&policy->writes));
	strv_extend(&planner->reserved, strv_items(&policy->overlays));
	for (size_t i = 0; i < policy->read_count; i++)
		if (!streq(policy->reads[i].source, "/"))
			strv_add_owned(&planner->reserved,
				       true_dest(planner, policy->reads[i].dest));
}

static void show_system(struct mount_planner *planner)
{
	if (!planner_shows(planner, "/etc"))
		show(planner, MOUNT_READ, "/etc", "/etc");
	for (size_t i = 0; i < ARRAY_SIZE(system_paths); i++)
		if (!planner_shows(planner, system_paths[i]))
			show_followed(planner, system_paths[i]);
	if (planner->spec->policy->net == NET_HOST)
		show_followed(planner, "/etc/resolv.conf");
}

static void show_home_files(struct mount_planner *planner)
{
	STRV_FOREACH(file, &planner->spec->policy->home_files) {
		int size = (int)strcspn(file, "=");
		_cleanup_free_ char *dest = text_format("%s/%.*s", planner->home, size, file);
		if (!dest) {
			planner->mounts->failed = true;
			return;
		}
		const struct mount_entry *around = mount_list_innermost(planner->mounts, dest);
		if (file[size] && around && !strv_contains(&planner->reserved, dest) &&
		    (mount_is_private(around, planner->spec->state_dir) ||
		     (masks_cover(&planner->masks, dest) && access(dest, F_OK) == 0)))
			mount_list_add(planner->mounts, MOUNT_TEXT, file + size + 1, dest);
	}
}

static int show_all(struct mount_planner *planner, struct launch *launch, struct sbx_error *err)
{
	const struct sandbox_spec *spec = planner->spec;
	bool private_home = !policy_shows_home(planner);

	list_reserved(planner, private_home);
	reserve_name_files(planner);
	reserve_agent_directories(planner);
	/* Desktops keep hundreds of sockets in /run, which only --read can show. */
	sockets_collect(spec->policy->read_count > 0, &planner->sockets);
	if (planner->reserved.failed || planner->sockets.failed)
		return error_oom(err);

	add_own(planner, path_join(spec->dir, SANDBOX_TMP), "/tmp");
	int r = show_policy_paths(planner, err);
	if (r >= 0)
		r = show_named_overlays(planner, launch, err);
	if (r < 0)
		return r;

	show_workspace(planner);
	if (planner->host_system)
		show_system(planner);
	if (private_home)
		add_own(planner, strdup(spec->home_dir), planner->home);
	else if (home_was_left_out(planner))
		show(planner, MOUNT_READ, planner->home, planner->home);
	if (!streq(planner->named_home, planner->home))
		free(resolve_and_show_links(planner, planner->named_home));

	if (planner->host_system) {
		show_identity(planner, strv_env_get(&launch->env, "USER"), planner->named_home);
		if (is_untouched(planner->mounts, "/var/tmp"))
			add_own(planner, path_join(spec->dir, SANDBOX_TMP), "/var/tmp");
	}
	show_name_files(planner);
	show_certificates(planner, &launch->env);
	if (spec->policy->agent)
		show_agent(planner, private_home && !spec->policy->home, &launch->env);
	show_home_files(planner);
	r = show_machine(planner, launch, err);
	if (r >= 0 && planner->host_system && policy_has_caches(spec->policy))
		r = show_caches(planner, launch, err);
	return r < 0 ? r : plan_git(spec, &planner->masks, planner->mounts, &launch->env, err);
}

static void set_variables(struct strv *env, const char *home, const char *tmp)
{
	strv_env_set(env, "HOME", home);
	strv_env_set(env, "TMPDIR", tmp);

	/* Inside, a repository may look like another user's, which git would refuse. */
	if (strv_env_get(env, "GIT_CONFIG_COUNT"))
		return;
	strv_env_put(env, "GIT_CONFIG_COUNT=1");
	strv_env_put(env, "GIT_CONFIG_KEY_0=safe.directory");
	strv_env_put(env, "GIT_CONFIG_VALUE_0=*");
}

int plan_own_root(struct launch *launch, bool host_system, struct sbx_error *err)
{
	_cleanup_free_ char *named = NULL, *init = NULL;
	struct mount_planner planner = { .spec = launch->spec,
					 .mounts = &launch->mounts,
					 .host_system = host_system };

	int r = host_home(&named, err);
	if (r >= 0)
		r = plan_find_init(launch, &init, err);
	if (r < 0)
		return r;

	_cleanup_free_ char *resolved = realpath(named, NULL);
	planner.named_home = named;
	planner.home = resolved ? resolved : named;
	if (streq(planner.home, "/"))
		planner.home = planner.named_home = "/home/sandbox";

	planner.masks = launch->masks;
	launch->masks = (struct strv){ 0 };
	if (planner.masks.count == 0)
		r = sandbox_spec_masks(launch->spec, &planner.masks, err);
	if (r >= 0)
		r = masks_check_base(&planner.masks, launch->spec->policy->base, err);
	if (r >= 0)
		r = show_all(&planner, launch, err);
	strv_clear(&planner.masks);
	strv_clear(&planner.sockets);
	strv_clear(&planner.host_mounts);
	strv_clear(&planner.reserved);

	mount_list_add(&launch->mounts, MOUNT_READ, init, INIT_INSIDE);
	set_variables(&launch->env, planner.named_home, "/tmp");
	launch->own_root = true;
	return r;
}

static const char *option_that_mounts(const struct policy *policy)
{
	for (size_t i = 0; i < policy->read_count; i++)
		if (!streq(policy->reads[i].source, policy->reads[i].dest) &&
		    path_below(policy->reads[i].dest, policy_workspace_path(policy)))
			return "--read PATH:DEST";
	if (policy->agent)
		return "an agent";
	if (policy->natives.count > 0)
		return "--native";
	return policy->git == GIT_PRIVATE ? "--git private" : NULL;
}

int plan_shared_root(struct launch *launch, struct sbx_error *err)
{
	const char *option = option_that_mounts(launch->spec->policy);

	if (launch->spec->policy->overlays.count > 0)
		return error_set(err, -ENOTSUP,
				 "--overlay works only with Linux's process provider; use that, "
				 "or --read");
	if (option)
		return error_set(err, -ENOTSUP,
				 "%s needs mounts of the sandbox's own, which only Linux's process "
				 "and container providers have",
				 option);

	_cleanup_free_ char *tmp = path_join(launch->spec->dir, SANDBOX_TMP);
	if (!tmp || git_pass_pending_index(launch->spec, &launch->env) < 0)
		return error_oom(err);

	set_variables(&launch->env, launch->spec->home_dir, tmp);
	strv_add(&launch->notes, "The workspace stands at its mount point, not at the base's path; "
				 "HOME and TMPDIR are in the sandbox's directory.");
	return 0;
}
