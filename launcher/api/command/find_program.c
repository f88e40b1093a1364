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

enum {
	MAX_SYMLINKS = 40,
};

struct walk {
	const struct launch *launch;
	char *inside;  /* how far it has come, as the sandbox sees it; without symlinks */
	char *on_host; /* the same file; NULL if it is not the host's */
	bool exposed;  /* the sandbox can change a step */
	bool lost;     /* and so the walk cannot go on */
};

static void walk_clear(struct walk *walk)
{
	free(walk->inside);
	free(walk->on_host);
}

/* Each launch makes the directories that lead to a mount anew, whatever stood there. */
static bool leads_to_mount(const struct mount_list *mounts, const char *path)
{
	for (size_t i = 0; i < mounts->count; i++)
		if (path_below(mounts->entries[i].dest, path))
			return true;
	return false;
}

/* Among them /proc, for its links to the current directory. */
static bool is_writable_on_any_root(const struct sandbox_spec *spec, const char *path)
{
	return path_below_any(path, &spec->policy->writes) || path_below(path, spec->state_dir) ||
	       path_below(path, "/dev") || path_below(path, "/proc");
}

/* Looks at walk->inside. *@ret_target is set if that is a symlink. */
static int examine(struct walk *walk, char **ret_target)
{
	const struct mount_list *mounts = &walk->launch->mounts;
	const struct mount_entry *holder = mount_list_holder(mounts, walk->inside);
	enum mount_kind kind = holder ? holder->kind : MOUNT_READ;

	free(TAKE_PTR(walk->on_host));
	if (kind == MOUNT_SYMLINK)
		return (*ret_target = strdup(holder->source)) ? 0 : -ENOMEM;
	if (kind == MOUNT_WRITE || kind == MOUNT_WORKSPACE) {
		walk->exposed = true;
		walk->lost = !leads_to_mount(mounts, walk->inside);
	}
	if ((kind != MOUNT_READ && kind != MOUNT_PUBLIC) ||
	    (!holder && leads_to_mount(mounts, walk->inside)))
		return 0;

	walk->on_host = holder ? path_join(holder->source, path_below(walk->inside, holder->dest))
			       : strdup(walk->inside);
	if (!walk->on_host)
		return -ENOMEM;
	if (is_writable_on_any_root(walk->launch->spec, walk->on_host))
		walk->exposed = walk->lost = true;
	return read_link_at(AT_FDCWD, walk->on_host, ret_target) == -ENOMEM ? -ENOMEM : 0;
}

/* Goes down the first name of *@route, and leaves there what is still to be walked. */
static int take_step(struct walk *walk, char **route, unsigned *symlinks)
{
	size_t size = strcspn(*route, "/");
	const char *rest = *route + size + ((*route)[size] == '/');
	_cleanup_free_ char *parent = TAKE_PTR(walk->inside);
	_cleanup_free_ char *joined = text_format("%s/%.*s", parent, (int)size, *route);
	_cleanup_free_ char *target = NULL;

	if (!joined || path_normalize(joined, &walk->inside) < 0 || examine(walk, &target) < 0)
		return -ENOMEM;
	if (target) {
		free(walk->inside);
		walk->inside = target[0] == '/' ? strdup("/") : TAKE_PTR(parent);
		walk->lost = walk->lost || ++*symlinks > MAX_SYMLINKS;
	}

	char *next = path_join(target ? target : "", rest);
	free(*route);
	*route = next;
	return next && walk->inside ? 0 : -ENOMEM;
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

	_cleanup_(walk_clear) struct walk walk = { .launch = launch, .inside = strdup("/") };
	_cleanup_free_ char *route = strdup(path);
	unsigned symlinks = 0;
	int r = walk.inside && route ? 0 : -ENOMEM;

	while (r >= 0 && route[0] != '\0' && !walk.lost)
		r = take_step(&walk, &route, &symlinks);
	if (r < 0)
		return r;

	if (!*found && !walk.lost && walk.on_host && is_program(walk.on_host) &&
	    !(*found = strdup(path)))
		return -ENOMEM;
	return walk.exposed;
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
