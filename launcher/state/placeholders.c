/*
 * A token is a home's random part, then a hash of the secret's name. On a shared loopback the
 * random part is all that keeps other users from the proxy's secrets.
 */
#include "launcher/state/placeholders.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/file.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/state/ids.h"

#define STATE_PLACEHOLDERS "placeholders"

enum {
	RANDOM_SIZE = 24,
};

/* It is a symlink's target, so it appears whole, and the first of two makers wins. */
static int get_random_part(const char *directory, const char *path, char **ret)
{
	uint32_t words[3];
	char fresh[RANDOM_SIZE + 1];

	int r = random_bytes(words, sizeof(words));
	if (r >= 0)
		r = make_directories(directory, 0700);
	if (r < 0)
		return r;
	snprintf(fresh, sizeof(fresh), "%08" PRIx32 "%08" PRIx32 "%08" PRIx32, words[0], words[1],
		 words[2]);
	if (symlink(fresh, path) < 0 && errno != EEXIST)
		return negative_errno();
	return read_link_at(AT_FDCWD, path, ret);
}

int secret_placeholder(const struct sandbox_spec *spec, const char *name, char **ret,
		       struct sbx_error *err)
{
	const struct policy *policy = spec->policy;
	_cleanup_free_ char *directory = text_format("%s/" STATE_PLACEHOLDERS, spec->state_dir);
	_cleanup_free_ char *path = directory ? text_format("%s/%s_%s", directory, policy->plugin,
							    policy->home ? policy->home : "")
					      : NULL;
	_cleanup_free_ char *part = NULL;

	int r = path ? get_random_part(directory, path, &part) : -ENOMEM;
	if (r == -ENOMEM)
		return error_oom(err);
	if (r < 0)
		return error_errno(err, r, "cannot use '%s'", path);
	if (strspn(part, "0123456789abcdef") != RANDOM_SIZE || part[RANDOM_SIZE])
		return error_set(err, -EBADMSG, "'%s' is damaged; remove it", path);

	*ret = text_format(SECRET_PLACEHOLDER "%s%08" PRIx32, part,
			   (uint32_t)hash_bytes(name, strlen(name)));
	return *ret ? 0 : error_oom(err);
}
