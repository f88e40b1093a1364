/* Unmounting directly, or through fusermount3 where that needs privilege. */
#include "launcher/host/unmount.h"

#include <string.h>
#include <sys/mount.h>

#include "common/spawn.h"

int host_unmount(const char *dir, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer errors = { 0 };
	_cleanup_free_ char *program = NULL;

	if (umount2(dir, MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
		return 0;
	if (errno != EPERM)
		return error_errno(err, negative_errno(), "cannot unmount '%s'", dir);

	if (find_program("fusermount3", &program) < 0)
		return error_set(err, -ENOEXEC, "cannot unmount '%s'; install fuse3", dir);

	const struct spawn spawn = { .argv = (const char *[]){ program, "-uz", "--", dir, NULL } };
	int r = spawn_capture(spawn, -1, &errors);
	if (r > 0)
		return error_set(err, -EIO, "cannot unmount '%s': %.*s", dir,
				 (int)strcspn(errors.data, "\n"), errors.data);
	return r < 0 ? error_errno(err, r, "cannot run %s", program) : 0;
}
