/* What a command sees of the file system. Later entries go on top of earlier ones. */
#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/host/masks.h"
#include "launcher/host/sockets.h"
#include "launcher/plan/git/git_mounts.h"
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

static void show(struct view *view, enum mount_kind kind, const char *source, const char *dest)
{
	if (kind == MOUNT_READ && streq(source, "/etc"))
		kind = MOUNT_PUBLIC;
	show_masked(view, kind, source, dest);
}

/* For a part of the host that nobody named by itself. */
static void show_unless_taken(struct view *view, const char *source, const char *dest)
{
	if (!strv_contains(&view->taken, dest))
		show(view, MOUNT_READ, source, dest);
}

static void show_followed(struct view *view, const char *path)
{
	_cleanup_free_ char *resolved = view_follow(view, path);

	if (resolved && !view_shows(view, resolved))
		show_unless_taken(view, resolved, resolved);
}

static void show_whole_host(struct view *view, const char *dest)
{
	_cleanup_strv_ struct strv names = { 0 };

	view->mounts->failed |= list_names_at(AT_FDCWD, "/", &names) < 0;

	STRV_FOREACH(name, &names) {
		_cleanup_free_ char *source = path_join("/", name), *inside = path_join(dest, name);
		_cleanup_free_ char *target = NULL;

		if (!source || !inside)
			view->mounts->failed = true;
		else if (path_below_any(source, &never_from_host))
			continue;
		else if (read_link_at(AT_FDCWD, source, &target) == 0)
			mount_list_add(view->mounts, MOUNT_SYMLINK, target, inside);
		else
			show_unless_taken(view, source, inside);
	}
}

static int show_named(struct view *view, enum mount_kind kind, const char *source, const char *dest,
		      struct sbx_error *err)
{
	const char *option = kind == MOUNT_READ ? "--read" : "--write";

	_cleanup_free_ char *present = realpath(source, NULL);
	if (!present)
		return error_errno(err, negative_errno(), "cannot show %s '%s'", option, source);
	if (!streq(present, source))
		return error_set(err, -EPERM, "%s '%s' has become a symlink; make a new sandbox",
				 option, source);
	if (masks_cover(&view->masks, source))
		return error_set(err, -EPERM,
				 "%s '%s' now holds credentials or history; make a new sandbox",
				 option, source);

	/* "/lib/x" may be "/usr/lib/x" by a symlink, which the sandbox then needs too. */
	_cleanup_free_ char *aliased = streq(source, dest) ? NULL : realpath(dest, NULL);
	if (aliased && streq(aliased, source) && !view_distrusts(view, dest)) {
		free(view_follow(view, dest));
		dest = source;
	}

	if (streq(source, "/"))
		show_whole_host(view, dest);
	else if (kind == MOUNT_WRITE || !strv_contains(&view->spec->policy->writes, dest))
		show(view, kind, source, dest);
	return 0;
}

/* Where a mount at @dest must go, since "/bin" and the home may be symlinks inside too. */
static char *true_dest(const struct view *view, const char *dest)
{
	const char *link = path_below(dest, view->named_home) ? view->named_home : NULL;

	for (size_t i = 0; !link && view->host_system && i < ARRAY_SIZE(system_paths); i++)
		if (path_below(dest, system_paths[i]))
			link = system_paths[i];

	_cleanup_free_ char *target = link ? realpath(link, NULL) : NULL;
	return target ? path_join(target, path_below(dest, link)) : strdup(dest);
}

static int show_policy_paths(struct view *view, struct sbx_error *err)
{
	const struct policy *policy = view->spec->policy;
	int r = 0;

	for (size_t i = 0; r == 0 && i < policy->read_count; i++) {
		_cleanup_free_ char *dest = true_dest(view, policy->reads[i].dest);

		r = dest ? show_named(view, MOUNT_READ, policy->reads[i].source, dest, err)
			 : error_oom(err);
	}
	STRV_FOREACH(path, &policy->writes)
		if (r == 0)
			r = show_named(view, MOUNT_WRITE, path, path, err);
	STRV_FOREACH(alias, &policy->write_aliases)
		free(view_follow(view, alias));
	return r;
}

/* Takes @source. */
static void add_own(struct view *view, char *source, const char *dest)
{
	if (source)
		mount_list_add(view->mounts, MOUNT_WRITE, source, dest);
	else
		view->mounts->failed = true;
	free(source);
}

static void show_workspace(struct view *view)
{
	const char *root = policy_workspace_path(view->spec->policy);

	mount_list_add(view->mounts, MOUNT_WORKSPACE, NULL, root);
	STRV_FOREACH(native, &view->spec->policy->natives) {
		_cleanup_free_ char *dest = path_join(root, native);

		add_own(view, sandbox_native_dir(view->spec, native), dest);
	}
}

static bool is_untouched(const struct mount_list *mounts, const char *path)
{
	for (size_t i = 0; i < mounts->count; i++)
		if (path_overlaps(path, mounts->entries[i].dest))
			return false;
	return true;
}

/* As one in /tmp is by `--read /`. A home that is /tmp itself stays the private one. */
static bool home_was_left_out(const struct view *view)
{
	const struct mount_entry *holder = mount_list_holder(view->mounts, view->home);

	if (!path_below_any(view->home, &never_from_host) || streq(view->home, "/tmp"))
		return false;
	return !holder || (holder->kind != MOUNT_EMPTY && !view_shows(view, view->home));
}

static bool policy_shows_home(const struct view *view)
{
	const struct policy *policy = view->spec->policy;

	for (size_t i = 0; i < policy->read_count; i++)
		if (path_below(view->home, policy->reads[i].source) &&
		    (path_below(view->home, policy->reads[i].dest) ||
		     path_below(view->named_home, policy->reads[i].dest)) &&
		    access(view->home, F_OK) == 0)
			return true;
	return view_distrusts(view, view->home);
}

static void list_taken(struct view *view, bool private_home)
{
	const struct policy *policy = view->spec->policy;

	strv_add_all(&view->taken, policy_workspace_path(policy), INIT_INSIDE);
	if (private_home)
		strv_add(&view->taken, view->home);
	strv_extend(&view->taken, strv_items(&policy->writes));
	for (size_t i = 0; i < policy->read_count; i++)
		if (!streq(policy->reads[i].source, "/"))
			strv_add_owned(&view->taken, true_dest(view, policy->reads[i].dest));
}

static void show_system(struct view *view)
{
	if (!view_shows(view, "/etc"))
		show(view, MOUNT_READ, "/etc", "/etc");
	for (size_t i = 0; i < ARRAY_SIZE(system_paths); i++)
		if (!view_shows(view, system_paths[i]))
			show_followed(view, system_paths[i]);
	if (view->spec->policy->net == NET_HOST)
		show_followed(view, "/etc/resolv.conf");
}

static int show_all(struct view *view, struct launch *launch, struct sbx_error *err)
{
	const struct sandbox_spec *spec = view->spec;
	bool private_home = !policy_shows_home(view);

	list_taken(view, private_home);
	/* Desktops keep hundreds of sockets in /run, which only --read can show. */
	sockets_collect(spec->policy->read_count > 0, &view->sockets);
	if (view->taken.failed || view->sockets.failed)
		return error_oom(err);

	add_own(view, path_join(spec->dir, SANDBOX_TMP), "/tmp");
	int r = show_policy_paths(view, err);
	if (r < 0)
		return r;

	show_workspace(view);
	if (view->host_system)
		show_system(view);
	if (private_home)
		add_own(view, strdup(spec->home_dir), view->home);
	else if (home_was_left_out(view))
		show(view, MOUNT_READ, view->home, view->home);
	if (!streq(view->named_home, view->home))
		free(view_follow(view, view->named_home));

	if (view->host_system) {
		view_show_toolchains(view);
		view_show_identity(view, strv_env_get(&launch->env, "USER"), view->named_home);
		if (is_untouched(view->mounts, "/var/tmp"))
			add_own(view, path_join(spec->dir, SANDBOX_TMP), "/var/tmp");
	}
	return plan_git(spec, &view->masks, view->mounts, &launch->env, err);
}

/* Inside, the repository may well look like another user's. Nothing there is to be kept safe. */
static void trust_repositories(struct strv *env)
{
	if (strv_env_get(env, "GIT_CONFIG_COUNT"))
		return;
	strv_env_put(env, "GIT_CONFIG_COUNT=1");
	strv_env_put(env, "GIT_CONFIG_KEY_0=safe.directory");
	strv_env_put(env, "GIT_CONFIG_VALUE_0=*");
}

int plan_own_root(struct launch *launch, bool host_system, struct sbx_error *err)
{
	_cleanup_free_ char *named = NULL, *init = NULL;
	struct view view = { .spec = launch->spec,
			     .mounts = &launch->mounts,
			     .host_system = host_system };

	int r = host_home(&named, err);
	if (r >= 0)
		r = plan_find_init(launch, &init, err);
	if (r < 0)
		return r;

	_cleanup_free_ char *resolved = realpath(named, NULL);
	view.named_home = named;
	view.home = resolved ? resolved : named;
	if (streq(view.home, "/"))
		view.home = view.named_home = "/home/sandbox";

	r = masks_collect(launch->spec->state_dir, &view.masks, err);
	if (r >= 0)
		r = show_all(&view, launch, err);
	strv_clear(&view.masks);
	strv_clear(&view.sockets);
	strv_clear(&view.taken);

	mount_list_add(&launch->mounts, MOUNT_READ, init, INIT_INSIDE);
	strv_env_set(&launch->env, "HOME", view.named_home);
	strv_env_set(&launch->env, "TMPDIR", "/tmp");
	trust_repositories(&launch->env);
	launch->own_root = true;
	return r;
}

static const char *option_that_mounts(const struct policy *policy)
{
	for (size_t i = 0; i < policy->read_count; i++)
		if (!streq(policy->reads[i].source, policy->reads[i].dest) &&
		    path_below(policy->reads[i].dest, policy_workspace_path(policy)))
			return "--read PATH:DEST";
	if (policy->natives.count > 0)
		return "--native";
	return policy->git == GIT_PRIVATE ? "--git private" : NULL;
}

int plan_shared_root(struct launch *launch, struct sbx_error *err)
{
	const char *option = option_that_mounts(launch->spec->policy);

	if (option)
		return error_set(err, -ENOTSUP,
				 "%s needs mounts of the sandbox's own, which only Linux's process "
				 "and container providers have",
				 option);

	_cleanup_free_ char *tmp = path_join(launch->spec->dir, SANDBOX_TMP);
	if (!tmp)
		return error_oom(err);

	strv_env_set(&launch->env, "HOME", launch->spec->home_dir);
	strv_env_set(&launch->env, "TMPDIR", tmp);
	trust_repositories(&launch->env);
	strv_add(&launch->notes, "The workspace stands at its mount point, not at the base's path; "
				 "HOME and TMPDIR are in the sandbox's directory.");
	return 0;
}
