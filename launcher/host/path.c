/* Finding the home, making a path absolute, and following it one name at a time. */
#include "launcher/host/path.h"

#include <fcntl.h>
#include <pwd.h>

#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

enum {
	SYMLINK_LIMIT = 40,
};

int host_account_home(char **ret, struct sbx_error *err)
{
	struct passwd entry, *found = NULL;
	char strings[4096];

	/* Most other errors are some service's way to say that there is no such account. */
	int number = getpwuid_r(geteuid(), &entry, strings, sizeof(strings), &found);
	if (number == ENOMEM || number == EIO || number == EMFILE || number == ENFILE)
		return error_errno(err, -number,
				   "cannot look up your home, to mask its credentials");

	if (found && found->pw_dir[0] == '/' && path_normalize(found->pw_dir, ret) < 0)
		return error_oom(err);
	return 0;
}

int host_home(char **ret, struct sbx_error *err)
{
	const char *named = getenv("HOME");
	char *home = NULL;
	int r = 0;

	if (!named || named[0] != '/')
		r = host_account_home(&home, err);
	else if (path_normalize(named, &home) < 0)
		r = error_oom(err);
	if (r < 0)
		return r;
	if (!home)
		return error_set(err, -EINVAL, "cannot tell where your home is; set HOME");
	*ret = home;
	return 0;
}

int host_path_absolute(const char *path, char **ret, struct sbx_error *err)
{
	_cleanup_free_ char *start = NULL;

	if (path[0] == '~' && (path[1] == '/' || path[1] == '\0')) {
		int r = host_home(&start, err);
		if (r < 0)
			return r;
		path += 1 + strspn(path + 1, "/");
	} else if (path[0] != '/') {
		start = getcwd(NULL, 0);
		if (!start)
			return error_errno(err, errno == ENOENT ? -EINVAL : negative_errno(),
					   "cannot find the current directory");
	}

	char *absolute = start ? path_join(start, path) : strdup(path);
	if (!absolute)
		return error_oom(err);
	*ret = absolute;
	return 0;
}

int host_xdg_path(const char *variable, const char *fallback, const char *name, char **ret,
		  struct sbx_error *err)
{
	const char *value = getenv(variable);
	/* The XDG specification has a relative path ignored. */
	_cleanup_free_ char *path = path_join(value && value[0] == '/' ? value : fallback, name);

	return path ? host_path_absolute(path, ret, err) : error_oom(err);
}

/* Moves route->end on by @name. If that is a symlink the end stays, and *@ret_target is set. */
static int route_step(struct route *route, const char *name, char **ret_target)
{
	if (streq(name, "."))
		return 0;

	bool up = streq(name, "..");
	_cleanup_free_ char *next = up ? path_dirname(route->end) : path_join(route->end, name);
	if (!next || (!up && strv_add_unique(&route->steps, next) < 0))
		return -ENOMEM;

	int r = read_link_at(AT_FDCWD, next, ret_target);
	if (r >= 0 || r == -ENOMEM)
		return r;
	free(route->end);
	route->end = TAKE_PTR(next);
	return 0;
}

static int route_follow(struct route *route, const char *path, unsigned *links)
{
	_cleanup_strv_ struct strv names = { 0 };

	if (path[0] == '/') {
		free(route->end);
		route->end = strdup("/");
	}
	if (!route->end || strv_split(&names, path, '/') < 0)
		return -ENOMEM;

	STRV_FOREACH(name, &names) {
		_cleanup_free_ char *target = NULL;

		int r = route_step(route, name, &target);
		if (r >= 0 && target)
			r = ++*links > SYMLINK_LIMIT ? -ELOOP : route_follow(route, target, links);
		if (r < 0)
			return r;
	}
	return 0;
}

int route_trace(const char *path, struct route *out, struct sbx_error *err)
{
	unsigned links = 0;
	int r = route_follow(out, path, &links);

	return r < 0 ? error_errno(err, r, "cannot follow '%s'", path) : 0;
}

void route_clear(struct route *route)
{
	free(TAKE_PTR(route->end));
	strv_clear(&route->steps);
}

bool route_is_exposed_to(const struct route *route, const char *directory)
{
	STRV_FOREACH(step, &route->steps) {
		const char *rest = path_below(step, directory);

		if (rest && *rest)
			return true;
	}
	return path_overlaps(route->end, directory);
}
