/* Reading the small files of a repository. */
#include "launcher/host/git/files.h"

#include <string.h>

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/walk.h"

static int open_any(const char *directory, const char *name, enum git_file_links links)
{
	const int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

	if (links == GIT_FILE_NO_LINKS) {
		_cleanup_close_ int dir_fd = open(directory, O_LOOKUP | O_CLOEXEC);

		return dir_fd < 0 ? negative_errno() : open_beneath(dir_fd, name, flags);
	}

	_cleanup_free_ char *path = path_join(directory ? directory : "", name);
	if (!path)
		return -ENOMEM;

	int fd = open(path, flags);
	return fd < 0 ? negative_errno() : fd;
}

int git_file_open(const char *directory, const char *name, enum git_file_links links)
{
	_cleanup_close_ int fd = open_any(directory, name, links);
	struct stat status;

	if (fd == -ENOTDIR || fd == -ELOOP || fd == -EXDEV || fd == -ENXIO)
		return -ENOENT;
	if (fd < 0)
		return fd;
	if (fstat(fd, &status) < 0)
		return negative_errno();
	return S_ISREG(status.st_mode) ? take_fd(&fd) : -ENOENT;
}

int git_file_read(const char *directory, const char *name, enum git_file_links links,
		  struct buffer *out)
{
	_cleanup_close_ int fd = git_file_open(directory, name, links);

	/* As git does, take a file that is not ours to read for one that is not there. */
	if (fd < 0)
		return fd == -ENOENT || fd == -EACCES ? 0 : fd;

	int r = read_all(fd, GIT_FILE_MAX, out);
	if (r >= 0)
		r = buffer_append(out, "", 0);
	return r < 0 ? r : 1;
}

int git_file_read_line(const char *directory, const char *name, char **ret)
{
	_cleanup_buffer_ struct buffer text = { 0 };

	int r = git_file_read(directory, name, GIT_FILE_FOLLOW, &text);
	if (r < 0 && r != -E2BIG)
		return r;
	if (r <= 0 || text.size == 0) {
		*ret = NULL;
		return 0;
	}

	size_t size = text.size;
	while (size > 0 && (text.data[size - 1] == '\n' || text.data[size - 1] == '\r'))
		size--;
	buffer_truncate(&text, size);
	*ret = buffer_take(&text);
	return 0;
}

char *git_path_from(const char *directory, const char *path)
{
	_cleanup_free_ char *joined = path_join(path[0] == '/' ? "" : directory, path);
	char *normalized = NULL;

	return joined && path_normalize(joined, &normalized) >= 0 ? normalized : NULL;
}

char *git_real_path_from(const char *directory, const char *path)
{
	_cleanup_free_ char *joined = path_join(path[0] == '/' ? "" : directory, path);

	return joined ? realpath(joined, NULL) : NULL;
}

mode_t git_file_type(const char *directory, const char *name, enum git_file_links links)
{
	_cleanup_close_ int dir_fd = open(directory, O_LOOKUP | O_CLOEXEC);
	int flags = links == GIT_FILE_FOLLOW ? 0 : AT_SYMLINK_NOFOLLOW;
	struct stat status;

	if (dir_fd < 0 || fstatat(dir_fd, name, &status, flags) < 0)
		return 0;
	return status.st_mode & S_IFMT;
}
