/*
 * Which file a program's name means, for a host that allows programs by name. Outside the places
 * that a sandbox can write, it sees the host's own files, so the host can answer. A path counts
 * only if no step of it, through any symlink, is in such a place.
 */
#include <sys/stat.h>

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/provider/masks.h"
#include "launcher/sandbox/sandbox.h"

enum {
	MAX_SYMLINKS = 40,
};

struct search {
	struct strv directories; /* of the command's PATH */
	struct strv shown;	 /* of the caller's PATH, which show read-only even in the home */
	struct strv writable;
	char *home;
};

static void search_clear(struct search *search)
{
	strv_clear(&search->directories);
	strv_clear(&search->shown);
	strv_clear(&search->writable);
	free(search->home);
}

/* An empty entry of PATH is the current directory. */
static int split_path(const char *path, struct strv *out)
{
	for (const char *at = path; at; at = *at == ':' ? at + 1 : NULL) {
		size_t size = strcspn(at, ":");

		strv_add_owned(out, size > 0 ? strndup(at, size) : strdup("."));
		at += size;
	}
	return out->failed ? -ENOMEM : 0;
}

static int search_init(struct search *search, const struct policy *policy, struct sbx_error *err)
{
	_cleanup_strv_ struct strv env = { 0 };
	const char *callers = getenv("PATH");

	int r = policy_apply_env(policy, &env, err);
	if (r >= 0)
		r = host_home(&search->home, err);
	if (r < 0)
		return r;

	const char *path = strv_env_get(&env, "PATH");
	if (!path)
		path = callers ? callers : "/usr/local/bin:/usr/bin:/bin";

	/* /proc holds links to the current directory. */
	strv_add_all(&search->writable, policy_workspace_path(policy), "/tmp", "/var/tmp", "/run",
		     "/dev", "/proc");
	if (strv_extend(&search->writable, strv_items(&policy->writes)) < 0 ||
	    split_path(path, &search->directories) < 0 || split_path(callers, &search->shown) < 0)
		return error_oom(err);
	return 0;
}

static bool is_writable(const struct search *search, const char *path, bool home_too)
{
	STRV_FOREACH(place, &search->writable)
		if (path_below(path, place))
			return true;
	return home_too && path_below(path, search->home);
}

/* Walks the absolute @path as the kernel would: 1 if a step is writable, 0 if none is. */
static int crosses_writable(const struct search *search, const char *path, bool home_too)
{
	_cleanup_free_ char *walked = strdup("/");
	_cleanup_free_ char *route = strdup(path);
	const char *rest = route;
	unsigned symlinks = 0;

	while (walked && route && *rest != '\0') {
		size_t size = strcspn(rest, "/");
		_cleanup_free_ char *joined = text_format("%s/%.*s", walked, (int)size, rest);
		_cleanup_free_ char *step = NULL;
		_cleanup_free_ char *target = NULL;

		rest += size + (rest[size] == '/');
		if (!joined || path_normalize(joined, &step) < 0)
			return -ENOMEM;
		if (is_writable(search, step, home_too))
			return 1;

		int r = read_link_at(AT_FDCWD, step, &target);
		if (r == -ENOMEM)
			return r;
		if (r < 0) {
			free(walked);
			walked = TAKE_PTR(step);
			continue;
		}
		if (++symlinks > MAX_SYMLINKS)
			return 1;
		if (target[0] == '/')
			walked[1] = '\0';

		char *detour = text_format("%s/%s", target, rest);
		free(route);
		rest = route = detour;
	}
	return walked && route ? 0 : -ENOMEM;
}

static bool is_program(const char *path)
{
	struct stat st;

	return stat(path, &st) == 0 && S_ISREG(st.st_mode) && access(path, X_OK) == 0;
}

/* Returns 1 if the sandbox could put a file at @directory/@name. Sets *@found if it is still NULL.
 */
static int try_directory(const struct search *search, const char *directory, const char *name,
			 char **found)
{
	if (directory[0] != '/')
		return 1;

	_cleanup_free_ char *path = path_join(directory, name);
	int exposed = path ? crosses_writable(search, path, true) : -ENOMEM;
	int unusable = exposed;

	if (exposed > 0 && strv_contains(&search->shown, directory) &&
	    !path_below(search->home, directory))
		unusable = crosses_writable(search, path, false);
	if (unusable == 0 && !*found && is_program(path))
		*found = TAKE_PTR(path);
	return unusable < 0 ? unusable : exposed;
}

int sbx_find_program(struct sbx_sandbox *sandbox, const char *name, char **ret_path,
		     struct sbx_error *err)
{
	const struct policy *policy = sandbox->spec.policy;
	_cleanup_(search_clear) struct search search = { 0 };
	_cleanup_free_ char *found = NULL;
	bool exposed = false;

	if (name[0] == '\0' || strchr(name, '/'))
		return error_set(err, -EINVAL, "'%s' is not a program's bare name", name);
	int r = search_init(&search, policy, err);
	if (r < 0)
		return r;

	STRV_FOREACH(directory, &search.directories) {
		r = try_directory(&search, directory, name, &found);
		if (r < 0)
			return error_oom(err);
		exposed = exposed || r > 0;
	}
	/* An image has files of its own, which the host cannot look at. */
	*ret_path = policy->provider == PROVIDER_CONTAINER ? NULL : TAKE_PTR(found);
	return exposed;
}
