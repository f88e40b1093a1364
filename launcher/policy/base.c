/* Choosing the directory that a sandbox starts from. */
#include <sys/stat.h>

#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/host/git/repository.h"
#include "launcher/host/path.h"
#include "launcher/policy/resolve.h"

static int resolve_directory(const char *typed, char **ret, struct sbx_error *err)
{
	_cleanup_free_ char *absolute = NULL;
	struct stat st;

	int r = host_path_absolute(typed, &absolute, err);
	if (r < 0)
		return r;

	_cleanup_free_ char *path = realpath(absolute, NULL);
	if (!path || stat(path, &st) < 0)
		return error_set(err, errno == ENOMEM ? -ENOMEM : -EINVAL,
				 "cannot use '%s' as the base: %s; give --base a directory, or use "
				 "--empty",
				 typed, errno_text(errno));
	if (!S_ISDIR(st.st_mode))
		return error_set(err, -EINVAL, "the base '%s' is not a directory", typed);
	*ret = TAKE_PTR(path);
	return 0;
}

static int default_base(char **ret, struct sbx_error *err)
{
	_cleanup_(repository_freep) struct repository *repository = NULL;
	_cleanup_free_ char *here = NULL;

	int r = resolve_directory(".", &here, err);
	if (r >= 0)
		r = repository_discover(here, &repository, err);
	if (r < 0)
		return r;
	*ret = repository && repository->work_tree ? TAKE_PTR(repository->work_tree)
						   : TAKE_PTR(here);
	return 0;
}

/* Of --empty, --base and --rev, the last one decides. */
static bool asks_for_empty(const struct source *given)
{
	for (size_t i = given->count; i-- > 0;) {
		const char *key = given->settings[i].option->key;

		if (streq(key, "empty"))
			return streq(given->settings[i].value, "true");
		if (streq(key, "base") || streq(key, "rev"))
			break;
	}
	return false;
}

static int check_same_base(const struct policy *policy, const struct source *given,
			   const struct policy *origin, struct sbx_error *err)
{
	const char *typed = source_value(given, "base");
	_cleanup_free_ char *base = NULL;

	int r = typed ? resolve_directory(typed, &base, err) : 0;
	if (r < 0)
		return r;
	if ((base && !streq_or_null(base, origin->base)) ||
	    !streq_or_null(policy->rev, origin->rev) || (asks_for_empty(given) && origin->base))
		return error_set(err, -EINVAL,
				 "a fork keeps its origin's base; leave out --base, --rev and "
				 "--empty, or create a new sandbox");
	return 0;
}

int policy_resolve_base(struct policy *policy, const struct source *given,
			const struct policy_context *context, struct sbx_error *err)
{
	const char *typed = source_value(given, "base");

	if (context->origin)
		return check_same_base(policy, given, context->origin, err);
	if (asks_for_empty(given)) {
		policy->base_kind = BASE_EMPTY;
		free(TAKE_PTR(policy->rev));
		return 0;
	}

	policy->base_kind = policy->rev ? BASE_REVISION : BASE_DIRECTORY;
	int r = typed ? resolve_directory(typed, &policy->base, err)
		      : default_base(&policy->base, err);
	if (r < 0)
		return r;
	if (streq(policy->base, "/") || path_below(policy->base, "/proc"))
		return error_set(err, -EINVAL,
				 "'%s' cannot be a base; give --base a project's directory, or use "
				 "--empty",
				 policy->base);
	if (path_below(policy->base, context->state_dir))
		return error_set(
			err, -EPERM,
			"the base '%s' lies in sbx's state directory, which no sandbox may "
			"see; choose another",
			policy->base);
	return 0;
}
