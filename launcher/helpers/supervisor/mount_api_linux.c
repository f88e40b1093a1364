#include "launcher/helpers/supervisor/mount_linux.h"

#include <sys/syscall.h>

#include "common/error.h"
#include "common/platform.h"

static int result(long value)
{
	return value < 0 ? negative_errno() : (int)value;
}

int mount_change(int tree, unsigned flags, struct mount_attr change)
{
	return result(syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH | flags, &change,
			      sizeof(change)));
}

int mount_clone(int dir_fd, const char *path, uint64_t attributes)
{
	_cleanup_close_ int tree =
		result(syscall(SYS_open_tree, dir_fd, path,
			       OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_EMPTY_PATH |
				       AT_SYMLINK_NOFOLLOW));
	if (tree < 0)
		return tree;

	/* Private, or what the host mounts there later would appear, and be writable. */
	int r = mount_change(
		tree, AT_RECURSIVE,
		(struct mount_attr){ .attr_set = attributes, .propagation = MS_PRIVATE });
	return r < 0 ? r : take_fd(&tree);
}

int mount_new(const char *type, uint64_t attributes, const char *const *options)
{
	_cleanup_close_ int context = result(syscall(SYS_fsopen, type, FSOPEN_CLOEXEC));
	int r = context;

	for (; r >= 0 && *options; options += 2)
		r = result(syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, options[0],
				   options[1], 0));
	if (r >= 0)
		r = result(syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0));
	return r < 0 ? r : result(syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, attributes));
}

int mount_attach(int tree, int dir_fd, const char *name)
{
	return result(syscall(SYS_move_mount, tree, "", dir_fd, name, MOVE_MOUNT_F_EMPTY_PATH));
}
