/* Extended attributes on macOS, which has no inotify to watch with. */
#include <string.h>
#include <sys/xattr.h>

#include "tools/files/files.h"

ssize_t attributes_list(const char *path, char *names, size_t size)
{
	return listxattr(path, names, size, XATTR_NOFOLLOW);
}

ssize_t attribute_get(const char *path, const char *name, void *value, size_t size)
{
	return getxattr(path, name, value, size, 0, XATTR_NOFOLLOW);
}

int attribute_set(const char *path, const char *name, const char *value)
{
	return setxattr(path, name, value, strlen(value), 0, XATTR_NOFOLLOW);
}

int attribute_remove(const char *path, const char *name)
{
	return removexattr(path, name, XATTR_NOFOLLOW);
}

int watch_directory(const char *path, bool recursive, bool with_entries, struct sbx_error *err)
{
	(void)recursive, (void)with_entries;
	return error_set(err, -ENOTSUP, "cannot watch '%s': sbx watches only on Linux", path);
}
