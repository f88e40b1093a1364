/*
 * With --write, the command may be able to replace FILE or a directory above it. So the directory,
 * and the file if it exists, are opened before the command starts, and afterwards no name is
 * followed: a name that leads elsewhere by then is replaced.
 */
#include "tools/sbxctl/patch_file.h"

#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "tools/sbxctl/output.h"

static bool names_open_file(const char *path, int fd)
{
	struct stat named, opened;

	return stat(path, &named) == 0 && fstat(fd, &opened) == 0 &&
	       named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

static int create(const struct patch_file *file)
{
	int fd = openat(file->dir_fd, path_basename(file->path),
			O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

	return fd < 0 ? negative_errno() : fd;
}

static int prepare(struct patch_file *file)
{
	struct stat status;

	/* Opening our own stdout again would overwrite it from its start. */
	if (streq(file->path, "-") || names_open_file(file->path, STDOUT_FILENO)) {
		file->stream = true;
		file->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
		return file->fd < 0 ? negative_errno() : 0;
	}

	_cleanup_free_ char *directory = path_dirname(file->path);
	if (!directory)
		return -ENOMEM;
	file->dir_fd = open(directory, O_LOOKUP | O_CLOEXEC);
	if (file->dir_fd < 0)
		return negative_errno();

	file->fd = open(file->path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
	if (file->fd >= 0) {
		file->stream = fstat(file->fd, &status) == 0 && !S_ISREG(status.st_mode);
		return 0;
	}
	if (errno != ENOENT)
		return negative_errno();

	/* Create the file only to see that we can. If it stayed, the workspace would show it. */
	_cleanup_close_ int trial = create(file);
	if (trial < 0)
		return trial;
	return unlinkat(file->dir_fd, path_basename(file->path), 0) < 0 ? negative_errno() : 0;
}

int patch_file_prepare(struct patch_file *file, const char *path, struct sbx_error *err)
{
	file->path = path;

	int r = prepare(file);
	return r < 0 ? error_errno(err, r, "cannot write the patch to '%s'", path) : 0;
}

static int make_empty(struct patch_file *file)
{
	if (file->fd >= 0 && names_open_file(file->path, file->fd))
		return ftruncate(file->fd, 0) < 0 ? negative_errno() : 0;

	closep(&file->fd);
	if (unlinkat(file->dir_fd, path_basename(file->path), 0) < 0 && errno != ENOENT)
		return negative_errno();
	file->fd = create(file);
	return file->fd < 0 ? file->fd : 0;
}

int patch_file_write(struct patch_file *file, struct sbx_sandbox *sandbox, unsigned flags,
		     struct sbx_error *err)
{
	_cleanup_output_ struct output out = { 0 };

	int r = file->stream ? 0 : make_empty(file);
	if (r < 0)
		return error_errno(err, r, "cannot write the patch to '%s'", file->path);

	output_open(&out, file->fd, file->path);
	int left_out = sbx_diff(sandbox, NULL, flags, output_untrusted, &out, err);
	r = output_flush(&out, NULL);
	/* The sandbox is about to go, and this file will be the only copy of its work. */
	if (r >= 0 && !file->stream && fsync(file->fd) < 0 && errno != EINVAL)
		r = negative_errno();
	if (r < 0)
		return error_errno(err, r, "cannot write the patch to '%s'", file->path);
	if (left_out >= 0 && !file->stream && !names_open_file(file->path, file->fd))
		return error_set(err, -ESTALE,
				 "'%s' is not the patch: its directory was moved during the run",
				 file->path);
	return left_out;
}

void patch_file_clear(struct patch_file *file)
{
	closep(&file->fd);
	closep(&file->dir_fd);
}
