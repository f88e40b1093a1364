/* Reading, writing, listing and copying files, with short reads and EINTR handled. */
#include "common/file.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/platform.h"
#include "common/text.h"

/* An @offset of -1 is the descriptor's own position. */
static int write_fully(int fd, const char *data, size_t size, off_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t n = offset < 0 ? write(fd, data + done, size - done)
				       : pwrite(fd, data + done, size - done, offset + (off_t)done);
		if (n < 0 && errno == EINTR)
			continue;
		if (n <= 0)
			return n < 0 ? negative_errno() : -EIO;
		done += (size_t)n;
	}
	return 0;
}

static ssize_t read_fully(int fd, char *data, size_t size, off_t offset)
{
	size_t done = 0;

	while (done < size) {
		ssize_t n = offset < 0 ? read(fd, data + done, size - done)
				       : pread(fd, data + done, size - done, offset + (off_t)done);
		if (n < 0 && errno == EINTR)
			continue;
		if (n < 0)
			return negative_errno();
		if (n == 0)
			break;
		done += (size_t)n;
	}
	return (ssize_t)done;
}

int write_all(int fd, const void *data, size_t size)
{
	return write_fully(fd, data, size, -1);
}

int pwrite_all(int fd, const void *data, size_t size, uint64_t offset)
{
	return offset > INT64_MAX ? -EINVAL : write_fully(fd, data, size, (off_t)offset);
}

int open_file_holding(const void *data, size_t size)
{
	_cleanup_close_ int fd = open_anonymous_file();

	int r = fd < 0 ? fd : pwrite_all(fd, data, size, 0);
	return r < 0 ? r : take_fd(&fd);
}

ssize_t read_full(int fd, void *data, size_t size)
{
	return read_fully(fd, data, size, -1);
}

ssize_t pread_full(int fd, void *data, size_t size, uint64_t offset)
{
	return offset > INT64_MAX ? -EINVAL : read_fully(fd, data, size, (off_t)offset);
}

int read_all(int fd, size_t limit, struct buffer *out)
{
	for (size_t total = 0;;) {
		int r = buffer_reserve(out, 4096);
		if (r < 0)
			return r;

		size_t room = out->capacity - out->size - 1;
		ssize_t n = read_full(fd, out->data + out->size, room);
		if (n > 0) {
			out->size += (size_t)n;
			total += (size_t)n;
		}
		out->data[out->size] = '\0';
		if (n < 0)
			return (int)n;
		if (total > limit)
			return -E2BIG;
		if ((size_t)n < room)
			return 0;
	}
}

int read_file_at(int dir_fd, const char *path, size_t limit, struct buffer *out)
{
	_cleanup_close_ int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	return fd < 0 ? negative_errno() : read_all(fd, limit, out);
}

int write_file_at(int dir_fd, const char *name, const void *data, size_t size, mode_t mode,
		  unsigned flags)
{
	uint64_t token;

	int r = random_bytes(&token, sizeof(token));
	if (r < 0)
		return r;

	_cleanup_free_ char *temporary = text_format("%s.%016" PRIx64 ".tmp", name, token);
	if (!temporary)
		return -ENOMEM;

	_cleanup_close_ int fd =
		openat(dir_fd, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (fd < 0)
		return negative_errno();

	r = write_all(fd, data, size);
	if (r == 0 && (flags & WRITE_FILE_SYNC) && fsync(fd) < 0)
		r = negative_errno();
	if (r == 0 && renameat(dir_fd, temporary, dir_fd, name) < 0)
		r = negative_errno();
	if (r < 0)
		unlinkat(dir_fd, temporary, 0);
	return r;
}

int read_link_at(int dir_fd, const char *name, char **ret)
{
	for (size_t room = 256;; room *= 4) {
		_cleanup_free_ char *target = malloc(room);
		if (!target)
			return -ENOMEM;

		ssize_t size = readlinkat(dir_fd, name, target, room);
		if (size < 0)
			return negative_errno();
		if ((size_t)size < room) {
			target[size] = '\0';
			*ret = TAKE_PTR(target);
			return 0;
		}
	}
}

int open_directory_at(int dir_fd, const char *name)
{
	int fd = openat(dir_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	return fd < 0 ? negative_errno() : fd;
}

int ensure_directory_at(int dir_fd, const char *name, mode_t mode)
{
	int fd = open_directory_at(dir_fd, name);

	if (fd != -ENOENT)
		return fd;
	if (mkdirat(dir_fd, name, mode) < 0 && errno != EEXIST)
		return negative_errno();
	return open_directory_at(dir_fd, name);
}

static int make_directory(const char *path, mode_t mode)
{
	struct stat status;

	if (mkdir(path, mode) == 0)
		return 0;

	int r = negative_errno();
	if (stat(path, &status) == 0)
		return S_ISDIR(status.st_mode) ? 0 : -ENOTDIR;
	return r;
}

int make_directories(const char *path, mode_t mode)
{
	int r = make_directory(path, mode);
	if (r != -ENOENT || !*path)
		return r;

	_cleanup_free_ char *partial = strdup(path);
	if (!partial)
		return -ENOMEM;

	for (char *slash = partial; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		r = make_directory(partial, mode);
		if (r < 0)
			return r;
	}
	return make_directory(path, mode);
}

int open_listing_at(int dir_fd, const char *name, DIR **ret)
{
	_cleanup_close_ int fd = open_directory_at(dir_fd, name);
	if (fd < 0)
		return fd;

	DIR *listing = fdopendir(fd);
	if (!listing)
		return negative_errno();

	take_fd(&fd);
	*ret = listing;
	return 0;
}

int listing_next(DIR *listing, struct dirent **ret)
{
	for (;;) {
		errno = 0;
		struct dirent *entry = readdir(listing);
		if (!entry)
			return errno == 0 ? 0 : negative_errno();
		if (!streq(entry->d_name, ".") && !streq(entry->d_name, "..")) {
			*ret = entry;
			return 1;
		}
	}
}

int list_names_at(int dir_fd, const char *name, struct strv *out)
{
	_cleanup_closedir_ DIR *listing = NULL;
	struct dirent *entry;

	int r = open_listing_at(dir_fd, name, &listing);
	if (r < 0)
		return r;

	while ((r = listing_next(listing, &entry)) > 0)
		if (strv_add(out, entry->d_name) < 0)
			return -ENOMEM;
	return r;
}

ssize_t copy_through_memory(int from, int to, off_t offset, size_t size)
{
	size_t step = size < 256 << 10 ? size : 256 << 10;

	_cleanup_free_ char *data = malloc(step);
	if (!data)
		return -ENOMEM;

	ssize_t n = read_fully(from, data, step, offset);
	if (n <= 0)
		return n;

	int r = write_fully(to, data, (size_t)n, offset);
	return r < 0 ? r : n;
}

static int copy_extent(int from, int to, off_t start, off_t end)
{
	while (start < end) {
		ssize_t n = copy_range(from, to, start, (size_t)(end - start));
		if (n <= 0)
			return (int)n;
		start += n;
	}
	return 0;
}

int copy_contents(int from, int to)
{
	struct stat status;

	if (fstat(from, &status) < 0)
		return negative_errno();
	if (status.st_size == 0 || clone_contents(from, to) == 0)
		return 0;
	if (status.st_blocks * 512 >= status.st_size)
		return copy_extent(from, to, 0, status.st_size);

	for (off_t end = 0; end < status.st_size;) {
		off_t start = lseek(from, end, SEEK_DATA);
		if (start < 0 && errno == ENXIO)
			break;
		if (start < 0)
			start = end;

		end = lseek(from, start, SEEK_HOLE);
		if (end <= start)
			end = status.st_size;

		int r = copy_extent(from, to, start, end);
		if (r < 0)
			return r;
	}
	return ftruncate(to, status.st_size) < 0 ? negative_errno() : 0;
}
