#include "launcher/state/removed.h"

#include <stdio.h>
#include <sys/file.h>

#include "common/file.h"
#include "common/subtree.h"

int removed_put(int state_fd, int sandboxes_fd, const char *id)
{
	_cleanup_close_ int fd = ensure_directory_at(state_fd, STATE_REMOVED, 0700);

	if (fd < 0)
		return fd;
	return renameat(sandboxes_fd, id, fd, id) < 0 ? negative_errno() : 0;
}

void removed_delete_all(int state_fd)
{
	_cleanup_close_ int fd = open_directory_at(state_fd, STATE_REMOVED);
	_cleanup_strv_ struct strv ids = { 0 };

	if (fd < 0 || flock(fd, LOCK_EX) < 0 || list_names_at(fd, ".", &ids) < 0)
		return;
	STRV_FOREACH(id, &ids)
		subtree_remove(fd, id, NULL);
}
