/*
 * --protect and --hide count from the workspace's root, even after a leading slash. So a host path
 * given in a glob's place would fit nothing, and leave open the very file that it names.
 */
#include <sys/stat.h>

#include "common/path.h"
#include "common/text.h"
#include "launcher/host/masks.h"
#include "launcher/policy/places.h"

static bool has_namesake(const char *base, const char *directory)
{
	_cleanup_free_ char *namesake = text_format("%s/%s", base, directory);
	struct stat st;

	return namesake && lstat(namesake, &st) == 0;
}

/* Whether @glob starts with the host's @directory, and the base has no such path of its own. */
static bool starts_at(const char *glob, const char *directory, const char *base)
{
	const char *rest = streq(directory, "/") ? NULL : text_after(glob, directory);

	return rest && rest[0] == '/' && rest[1] != '\0' && !has_namesake(base, directory);
}

/* A single name, such as "/build", is a likely glob even where the base is called that. */
static bool names_base(const char *glob, const char *base)
{
	const char *rest = text_after(glob, base);

	return rest && (streq(rest, "") || streq(rest, "/")) && strchr(base + 1, '/') &&
	       !has_namesake(base, base);
}

static int check_glob(const char *option, const char *glob, const char *base, const char *home,
		      struct sbx_error *err)
{
	bool whole = names_base(glob, base);

	if (whole || starts_at(glob, base, base))
		return error_set(err, -EINVAL,
				 "--%s '%s' would match nothing: a glob starts at the workspace's "
				 "root, so write '%s'",
				 option, glob, whole ? "*" : glob + strlen(base));
	if (starts_at(glob, home, base) || starts_at(glob, "~", base))
		return error_set(
			err, -EINVAL,
			"--%s '%s' would match nothing: it applies in the workspace alone, "
			"so write a glob from the root of that",
			option, glob);
	return 0;
}

static int check_sources(const char *option, const struct glob_sources *sources, size_t inherited,
			 const char *base, const char *home, struct sbx_error *err)
{
	for (size_t i = inherited; i < sources->count; i++) {
		STRV_FOREACH(glob, &sources->lists[i]) {
			int r = check_glob(option, glob, base, home, err);
			if (r < 0)
				return r;
		}
	}
	return 0;
}

int draft_check_globs(const struct draft *draft, const struct policy *origin, struct sbx_error *err)
{
	const struct policy *policy = &draft->policy;
	_cleanup_free_ char *home = NULL;

	if (!policy->base || policy->protect.count + policy->hide.count == 0)
		return 0;

	int r = host_home(&home, err);
	if (r >= 0)
		r = check_sources("protect", &policy->protect, origin ? origin->protect.count : 0,
				  policy->base, home, err);
	if (r >= 0)
		r = check_sources("hide", &policy->hide, origin ? origin->hide.count : 0,
				  policy->base, home, err);
	return r;
}
