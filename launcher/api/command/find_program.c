/*
 * Which file a program's name means, for a host that allows programs by name. We walk each entry of
 * PATH through the mounts that a command would get. Where those are the host's files, the host can
 * answer; at the first step that the sandbox can write, the entry is given up.
 */
#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/plan/provider/provider.h"
#include "launcher/plan/provider/show.h"

struct program_lookup {
	const struct launch *launch;
	char *on_host; /* the host's path of what was looked at last; NULL if it is not the host's
			*/
	bool exposed;  /* the sandbox can change a step of the path */
};

/* /proc counts as writable because its links lead to the current directory. */
static bool is_writable_on_any_root(const struct sandbox_spec *spec, const char *path)
{
	return path_below_any(path, &spec->policy->writes) || path_below(path, spec->state_dir) ||
	       path_below(path, "/dev") || path_below(path, "/proc");
}

/* A symlink_reader for paths as the sandbox sees them. -EPERM where the sandbox has control. */
static int look_inside(void *data, const char *path, char **ret_target)
{
	struct program_lookup *lookup = data;
	const struct mount_list *mounts = &lookup->launch->mounts;
	const struct mount_entry *mount = mount_list_innermost(mounts, path);
	enum mount_kind kind = mount ? mount->kind : MOUNT_READ;

	free(TAKE_PTR(lookup->on_host));
	if (kind == MOUNT_SYMLINK)
		return (*ret_target = strdup(mount->source)) ? 0 : -ENOMEM;
	if (mount && mount_is_writable(mount)) {
		lookup->exposed = true;
		return mount_list_leads_to(mounts, path) ? 0 : -EPERM;
	}
	if ((kind != MOUNT_READ && kind != MOUNT_PUBLIC) ||
	    (!mount && mount_list_leads_to(mounts, path)))
		return 0;

	lookup->on_host =
		mount ? path_join(mount->source, path_below(path, mount->dest)) : strdup(path);
	if (!lookup->on_host)
		return -ENOMEM;
	if (is_writable_on_any_root(lookup->launch->spec, lookup->on_host)) {
		lookup->exposed = true;
		return -EPERM;
	}
	return read_link_at(AT_FDCWD, lookup->on_host, ret_target) == -ENOMEM ? -ENOMEM : 0;
}

static bool is_program(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

/* Returns 1 if the sandbox could put a file at @path, which becomes *@found if it is the first. */
static int try_path(const struct launch *launch, const char *path, char **found)
{
	if (path[0] != '/')
		return 1;

	struct program_lookup lookup = { .launch = launch };
	_cleanup_free_ char *resolved = NULL, *unused = NULL;

	/* follow_symlinks() asks neither about the root nor about where a last ".." leads. */
	int r = look_inside(&lookup, "/", &unused);
	if (r == 0)
		r = follow_symlinks(path, look_inside, &lookup, &resolved);
	if (r == 0)
		r = look_inside(&lookup, resolved, &unused);

	if (r == 0 && !*found && lookup.on_host && is_program(lookup.on_host) &&
	    !(*found = strdup(path)))
		r = -ENOMEM;
	free(lookup.on_host);
	return r == -ENOMEM ? r : lookup.exposed;
}

int sbx_find_program(struct sbx_sandbox *sandbox, const char *name, char **ret_path,
		     struct sbx_error *err)
{
	const struct sandbox_spec *spec = &sandbox->spec;
	_cleanup_(launch_clear) struct launch launch = launch_new(spec);
	_cleanup_free_ char *found = NULL;
	bool exposed = false;

	if (name[0] == '\0' || strchr(name, '/'))
		return error_set(err, -EINVAL, "'%s' is not a program's bare name", name);

	int r = plan_mounts(&launch, err);
	if (r >= 0)
		r = policy_apply_env(spec->policy, &launch.env, err);
	if (r < 0)
		return r;

	/* An empty entry is the current directory, and so gives a relative path. */
	for (const char *at = strv_env_get(&launch.env, "PATH"); at;
	     at = *at == ':' ? at + 1 : NULL) {
		size_t size = strcspn(at, ":");
		_cleanup_free_ char *directory = strndup(at, size);
		_cleanup_free_ char *path = directory ? path_join(directory, name) : NULL;

		r = path ? try_path(&launch, path, &found) : -ENOMEM;
		if (r < 0)
			return error_oom(err);
		exposed = exposed || r > 0;
		at += size;
	}
	/* An image has files of its own, which the host cannot look at. */
	*ret_path = spec->policy->provider == PROVIDER_CONTAINER ? NULL : TAKE_PTR(found);
	return exposed;
}
