/* The lower layer for the directories that the kernel cannot overlay: a copy of their files. */
#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/subtree.h"
#include "common/text.h"
#include "common/walk.h"
#include "launcher/helpers/supervisor/overlay_linux.h"

int overlay_make_path(int dir_fd, const char *path)
{
	_cleanup_strv_ struct strv names = { 0 };
	_cleanup_close_ int fd = open_directory_at(dir_fd, ".");

	if (strv_split(&names, path, '/') < 0)
		return -ENOMEM;
	STRV_FOREACH(name, &names) {
		int next = fd < 0 ? fd : ensure_directory_at(fd, name, 0755);

		closep(&fd);
		fd = next;
	}
	return take_fd(&fd);
}

int overlay_take_attributes(int fd, const struct stat *status)
{
	const struct timespec times[] = { status->st_atim, status->st_mtim };
	mode_t mode = (status->st_mode & 01777) | (S_ISDIR(status->st_mode) ? S_IRWXU : 0);

	/* Root reads anything here, but its command only what the owner and the mode allow. */
	if (geteuid() == 0 && fchown(fd, status->st_uid, status->st_gid) < 0 && errno != EINVAL)
		return negative_errno();
	return fchmod(fd, mode) < 0 || futimens(fd, times) < 0 ? negative_errno() : 0;
}

static bool is_current(int dir_fd, const char *name, const struct stat *host)
{
	struct stat copy;

	if (fstatat(dir_fd, name, &copy, AT_SYMLINK_NOFOLLOW) < 0 ||
	    (copy.st_mode & S_IFMT) != (host->st_mode & S_IFMT))
		return false;
	if (S_ISDIR(host->st_mode))
		return true;

	/* Any change on the host sets the change time, and the copy got its own when it was made.
	 */
	return copy.st_size == host->st_size &&
	       (copy.st_ctim.tv_sec != host->st_ctim.tv_sec
			? copy.st_ctim.tv_sec > host->st_ctim.tv_sec
			: copy.st_ctim.tv_nsec > host->st_ctim.tv_nsec) &&
	       (S_ISLNK(host->st_mode) || copy.st_mtim.tv_sec == host->st_mtim.tv_sec);
}

/* What the caller cannot read is left out. */
static int copy_file(int host_fd, const char *path, int dir_fd, const char *name)
{
	struct stat status;

	_cleanup_close_ int from = open_beneath(host_fd, path + 1, O_RDONLY | O_NONBLOCK);
	if (from < 0)
		return from == -EACCES || from == -ENOENT ? 0 : from;
	if (fstat(from, &status) < 0)
		return negative_errno();
	if (!S_ISREG(status.st_mode))
		return 0;

	_cleanup_close_ int to =
		openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	int r = to < 0 ? negative_errno() : copy_contents(from, to);
	return r < 0 ? r : overlay_take_attributes(to, &status);
}

static int update_copy(int host_fd, int top_fd, const char *path)
{
	_cleanup_free_ char *directory = path_dirname(path), *target = NULL;
	const char *name = path_basename(path);
	struct stat status;

	_cleanup_close_ int parent = directory ? overlay_make_path(top_fd, directory) : -ENOMEM;
	if (parent < 0)
		return parent;
	if (lstat(path, &status) < 0 || is_current(parent, name, &status))
		return 0;

	int r = subtree_remove(parent, name, NULL);
	if (r < 0 || S_ISREG(status.st_mode))
		return r < 0 ? r : copy_file(host_fd, path, parent, name);
	if (S_ISDIR(status.st_mode)) {
		_cleanup_close_ int fd = ensure_directory_at(parent, name, 0700);

		return fd < 0 ? fd : overlay_take_attributes(fd, &status);
	}
	if (read_link_at(AT_FDCWD, path, &target) < 0)
		return 0;
	return symlinkat(target, parent, name) < 0 ? negative_errno() : 0;
}

/* Removes from @dir_fd, the copy of @directory, what is not one of @paths or on the way to one. */
static int remove_others(int dir_fd, const char *directory, const struct strv *paths)
{
	_cleanup_strv_ struct strv names = { 0 };

	int r = list_names_at(dir_fd, ".", &names);
	for (size_t i = 0; r >= 0 && i < names.count; i++) {
		_cleanup_free_ char *path = path_join(directory, names.items[i]);

		if (!path)
			return -ENOMEM;

		_cleanup_close_ int inner = open_directory_at(dir_fd, names.items[i]);
		if (!strv_contains(paths, path) && (inner < 0 || !path_holds_any(path, paths)))
			r = subtree_remove(dir_fd, names.items[i], NULL);
		else if (inner >= 0)
			r = remove_others(inner, path, paths);
	}
	return r;
}

int overlay_update_copies(int dir_fd, const struct strv *paths)
{
	_cleanup_close_ int host = open("/", O_LOOKUP | O_CLOEXEC);

	int r = host < 0 ? negative_errno() : remove_others(dir_fd, "/", paths);
	for (size_t i = 0; r >= 0 && i < paths->count; i++)
		r = update_copy(host, dir_fd, paths->items[i]);
	return r;
}
