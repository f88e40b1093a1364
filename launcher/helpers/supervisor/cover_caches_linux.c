/*
 * Taking the host's package caches from commands that run.
 *
 * Each cache that a command sees is a bind of one of the keeper's overlays, and so has its device
 * number. That finds it in the mount table of any process, also in a namespace that the command
 * made itself. The kernel may have locked such a mount in place, so it is covered rather than
 * removed.
 */
#include <sched.h>
#include <sys/sysmacros.h>

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "common/walk.h"
#include "launcher/helpers/supervisor/mount_linux.h"
#include "launcher/helpers/supervisor/overlay_linux.h"
#include "launcher/helpers/supervisor/supervisor.h"
#include "launcher/state/overlays.h"

/* Beside the trees of overlay_linux.c, so that it counts for the disk limit. */
#define COVER_TREE SANDBOX_CACHES "/" OVERLAY_WRITTEN "/cover"

enum {
	FD_KEEPER_MOUNT_NS = 3,
	FD_KEEPER_USER_NS,
	MOUNT_TABLE_MAX = 64 << 20,
};

struct coverer {
	const char *state_dir, *sandbox_dir;
	int proc_fd;
	struct strv devices; /* of the caches' overlays, as "MAJOR:MINOR" */
};

struct mount_line {
	const char *device, *point;
};

static void coverer_clear(struct coverer *coverer)
{
	closep(&coverer->proc_fd);
	strv_clear(&coverer->devices);
}

/* The kernel writes a blank, a line break or a backslash as three octal digits. */
static char *unescape(char *path)
{
	char *to = path;

	for (const char *from = path; *from; from++) {
		bool is_escape = *from == '\\' && strspn(from + 1, "01234567") >= 3;

		*to++ = is_escape ? (char)((from[1] & 3) << 6 | (from[2] & 7) << 3 | (from[3] & 7))
				  : *from;
		from += is_escape ? 3 : 0;
	}
	*to = '\0';
	return path;
}

/* Takes the next line of a mountinfo: ID PARENT DEVICE ROOT POINT... */
static bool next_mount(char **rest, struct mount_line *ret)
{
	char *line = strsep(rest, "\n"), *fields[5];

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (!(fields[i] = strsep(&line, " ")))
			return false;
	*ret = (struct mount_line){ fields[2], unescape(fields[4]) };
	return true;
}

static int find_devices(struct coverer *coverer)
{
	_cleanup_buffer_ struct buffer table = { 0 };
	_cleanup_free_ char *overlays =
		path_join(coverer->state_dir, STATE_OVERLAY_MOUNTS "/" SANDBOX_CACHES);
	struct mount_line line;

	int r = overlays ? read_file_at(coverer->proc_fd, "self/mountinfo", MOUNT_TABLE_MAX, &table)
			 : -ENOMEM;
	for (char *rest = table.data; r >= 0 && next_mount(&rest, &line);)
		if (path_below(line.point, overlays))
			r = strv_add(&coverer->devices, line.device);
	return r;
}

/* A detached, empty directory for @point. Commands that share that cache share this too. */
static int make_cover(const struct coverer *coverer, const char *point)
{
	_cleanup_free_ char *path = text_format(COVER_TREE "%s", point);

	if (!path)
		return -ENOMEM;
	if (setns(FD_KEEPER_MOUNT_NS, CLONE_NEWNS) < 0)
		return negative_errno();

	_cleanup_close_ int sandbox = open_directory_at(AT_FDCWD, coverer->sandbox_dir);
	_cleanup_close_ int directory = sandbox < 0 ? sandbox : overlay_make_path(sandbox, path);
	return directory < 0 ? directory
			     : mount_clone(directory, "", MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
}

/* Whether the process has ended, or its path no longer leads to the mount. */
static bool is_out_of_reach(int code)
{
	return code == -ENOENT || code == -ESRCH || code == -ENOTDIR || code == -ELOOP;
}

static int cover_mount(const struct coverer *coverer, int process, struct mount_line line)
{
	struct stat status;

	_cleanup_close_ int root = openat(process, "root", O_LOOKUP | O_CLOEXEC);
	_cleanup_close_ int point =
		root < 0 ? negative_errno() : open_beneath(root, line.point + 1, O_LOOKUP);
	if (point < 0)
		return is_out_of_reach(point) ? 0 : point;
	if (fstat(point, &status) < 0)
		return negative_errno();

	_cleanup_free_ char *device =
		text_format("%u:%u", major(status.st_dev), minor(status.st_dev));
	if (!device || !streq(device, line.device))
		return device ? 0 : -ENOMEM;

	_cleanup_close_ int namespace = openat(process, "ns/mnt", O_RDONLY | O_CLOEXEC);
	if (namespace < 0)
		return is_out_of_reach(-errno) ? 0 : negative_errno();

	_cleanup_close_ int cover = make_cover(coverer, line.point);
	if (cover < 0)
		return cover;
	return setns(namespace, CLONE_NEWNS) < 0 ? negative_errno()
						 : mount_attach(cover, point, ".");
}

static int cover_process(const struct coverer *coverer, const char *pid)
{
	_cleanup_buffer_ struct buffer table = { 0 };
	struct mount_line line;

	/* A table that cannot be read is that of a process that has ended, or is another user's. */
	_cleanup_close_ int process = open_directory_at(coverer->proc_fd, pid);
	int r = process < 0 ? process : read_file_at(process, "mountinfo", MOUNT_TABLE_MAX, &table);
	if (r < 0)
		return r == -ENOMEM || r == -E2BIG ? r : 0;

	/* Only sbx's own processes see the state directory. */
	for (char *rest = table.data; r >= 0 && next_mount(&rest, &line);)
		if (strv_contains(&coverer->devices, line.device) &&
		    !path_below(line.point, coverer->state_dir))
			r = cover_mount(coverer, process, line);
	return r;
}

static int cover_all(struct coverer *coverer)
{
	_cleanup_strv_ struct strv names = { 0 };

	if ((fcntl(FD_KEEPER_USER_NS, F_GETFD) >= 0 &&
	     setns(FD_KEEPER_USER_NS, CLONE_NEWUSER) < 0) ||
	    setns(FD_KEEPER_MOUNT_NS, CLONE_NEWNS) < 0)
		return negative_errno();

	int r = coverer->proc_fd = open_directory_at(AT_FDCWD, "/proc");
	if (r >= 0)
		r = find_devices(coverer);
	if (r >= 0 && coverer->devices.count > 0)
		r = list_names_at(coverer->proc_fd, ".", &names);
	STRV_FOREACH(name, &names)
		if (r >= 0 && name[0] >= '1' && name[0] <= '9')
			r = cover_process(coverer, name);
	return r;
}

int caches_cover(const char *state_dir, const char *sandbox_dir, struct sbx_error *err)
{
	_cleanup_(coverer_clear) struct coverer coverer = { state_dir, sandbox_dir, .proc_fd = -1 };

	int r = cover_all(&coverer);
	return r < 0 ? error_errno(err, r, "cannot take the host's package caches from a command")
		     : 0;
}
