#include "launcher/state/overlays.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/file.h"
#include "common/path.h"
#include "common/subtree.h"
#include "common/text.h"

static int copy_written(const struct sandbox_spec *source, const struct sandbox_spec *spec,
			const char *name)
{
	_cleanup_free_ char *from = text_format("%s/%s/" OVERLAY_WRITTEN, source->dir, name);
	_cleanup_free_ char *to = path_join(spec->dir, name);

	if (!from || !to)
		return -ENOMEM;
	if (access(from, F_OK) < 0)
		return errno == ENOENT ? 0 : negative_errno();

	_cleanup_close_ int to_fd = ensure_directory_at(AT_FDCWD, to, 0700);
	return to_fd < 0 ? to_fd : subtree_copy(AT_FDCWD, from, to_fd, OVERLAY_WRITTEN);
}

int overlays_copy(const struct sandbox_spec *source, const struct sandbox_spec *spec)
{
	int r = copy_written(source, spec, SANDBOX_OVERLAYS);

	if (r >= 0 && policy_has_caches(spec->policy))
		r = copy_written(source, spec, SANDBOX_CACHES);
	return r;
}
