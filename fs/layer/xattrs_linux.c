/* Reading a host file's extended attributes on Linux. */
#include <linux/limits.h>
#include <string.h>
#include <sys/xattr.h>

#include "common/error.h"
#include "common/text.h"
#include "fs/layer/xattrs.h"

int xattrs_read(int fd, struct buffer *out)
{
	ssize_t size = flistxattr(fd, NULL, 0);
	if (size <= 0)
		return size == 0 || errno == EOPNOTSUPP ? 0 : negative_errno();

	_cleanup_free_ char *names = malloc(XATTR_LIST_MAX), *value = malloc(XATTR_SIZE_MAX);
	if (!names || !value)
		return -ENOMEM;
	size = flistxattr(fd, names, XATTR_LIST_MAX);
	if (size < 0)
		return negative_errno();

	for (const char *name = names; name < names + size; name += strlen(name) + 1) {
		if (!text_after(name, XATTR_PREFIX))
			continue;

		ssize_t n = fgetxattr(fd, name, value, XATTR_SIZE_MAX);
		int r = n < 0 ? negative_errno()
			      : xattrs_append(out, (struct xattr){ name, value, (size_t)n });
		if (r < 0 && r != -ENODATA && r != -ENOSPC)
			return r;
	}
	return 0;
}
