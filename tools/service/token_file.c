/*
 * A mask covers the file wherever it shows, but follows this process's variables. A workspace may
 * be mounted by another process, so there a rule of the policy hides it too.
 */
#include "tools/service/token_file.h"

#include <sys/stat.h>

#include "common/buffer.h"
#include "common/path.h"
#include "common/text.h"

static int hide_in_workspace(const char *inside, struct sbx_options *options, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer glob = { 0 };

	buffer_append_string(&glob, "/");
	for (const char *at = inside; *at; at++)
		buffer_printf(&glob, "%s%c", strchr("\\*?[ ", *at) ? "\\" : "", *at);
	return glob.failed ? error_oom(err) : sbx_options_set(options, "hide", glob.data, err);
}

int token_file_hide(const char *path, const char *base, struct sbx_options *options,
		    struct sbx_error *err)
{
	_cleanup_free_ char *real = realpath(path, NULL);
	struct stat status;

	if (!real && errno == ENOMEM)
		return error_oom(err);
	/* A pipe keeps nothing, and reading the token reports a file that is missing. */
	if (!real || stat(real, &status) < 0 || !S_ISREG(status.st_mode))
		return 0;
	if (strchr(real, ':'))
		return error_set(err, -EINVAL,
				 "cannot hide the token file '%s' from sandboxes, since its path "
				 "has a colon; move it",
				 real);
	if (setenv("SBX_TOKEN_FILE", real, true) < 0)
		return error_oom(err);

	const char *inside = base ? path_below(real, base) : NULL;
	return inside ? hide_in_workspace(inside, options, err) : 0;
}
