/* Writing the id maps of a new user namespace. */
#include "launcher/host/confine/id_map.h"

#include "common/file.h"
#include "common/platform.h"
#include "common/text.h"

static int write_setting(const char *path, const char *text)
{
	if (!text)
		return -ENOMEM;

	_cleanup_close_ int fd = open(path, O_WRONLY | O_CLOEXEC);
	return fd < 0 ? negative_errno() : write_all(fd, text, strlen(text));
}

int id_map_own(struct ids inside, struct ids outside)
{
	_cleanup_free_ char *uids = text_format("%u %u 1", inside.uid, outside.uid);
	_cleanup_free_ char *gids = text_format("%u %u 1", inside.gid, outside.gid);

	int r = write_setting("/proc/self/setgroups", "deny");
	if (r == 0)
		r = write_setting("/proc/self/uid_map", uids);
	return r < 0 ? r : write_setting("/proc/self/gid_map", gids);
}
