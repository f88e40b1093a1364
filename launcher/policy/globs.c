/*
 * A glob starts at the workspace's root, even after a leading slash. A host path that is given as a
 * glob would therefore match nothing, and leave open the very file that it names.
 */
#include <sys/stat.h>

#include "common/text.h"
#include "launcher/host/masks.h"
#include "launcher/policy/resolve.h"

static bool exists_in_base(const char *base, const char *directory)
{
	_cleanup_free_ char *path = text_format("%s/%s", base, directory);
	struct stat st;

	return path && lstat(path, &st) == 0;
}

/* Whether @glob starts with the host's @directory, and the base has no such path of its own. */
static bool starts_at(const char *glob, const char *directory, const char *base)
{
	const char *rest = streq(directory, "/") ? NULL : text_after(glob, directory);

	return rest && rest[0] == '/' && rest[1] != '\0' && !exists_in_base(base, directory);
}

/* A single name, such as "/build", is a likely glob even where the base is called that. */
static bool names_base(const char *glob, const char *base)
{
	const char *rest = text_after(glob, base);

	return rest && (streq(rest, "") || streq(rest, "/")) && strchr(base + 1, '/') &&
	       !exists_in_base(base, base);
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

int policy_check_globs(const struct policy *policy, const struct source *given,
		       struct sbx_error *err)
{
	_cleanup_free_ char *home = NULL;
	int r = 0;

	for (size_t i = 0; r >= 0 && policy->base && i < given->count; i++) {
		const struct setting *setting = &given->settings[i];

		if (setting->option->field != &field_globs)
			continue;
		r = home ? 0 : host_home(&home, err);
		if (r >= 0)
			r = check_glob(setting->option->info.name, setting->value, policy->base,
				       home, err);
	}
	return r;
}
