/* Opening, reading, copying and comparing the bytes of a file. */
#include "fs/layer/blob.h"

#include <fcntl.h>
#include <string.h>

#include "common/file.h"

enum {
	STEP = 64 << 10,
};

#define WITHOUT_SIDE_EFFECTS (O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

/* @opened is a descriptor, which this takes over, or a negative errno. */
static int take_regular_file(int opened, struct blob *ret, struct stat *ret_status)
{
	_cleanup_close_ int fd = opened;
	struct stat status;

	if (fd < 0)
		return fd;
	if (fstat(fd, &status) < 0)
		return negative_errno();
	if (!S_ISREG(status.st_mode))
		return -EINVAL;

	*ret = (struct blob){ take_fd(&fd), NULL, (uint64_t)status.st_size };
	if (ret_status)
		*ret_status = status;
	return 0;
}

int blob_open(int dir_fd, const char *name, int flags, struct blob *ret, struct stat *ret_status)
{
	int fd = openat(dir_fd, name, flags | WITHOUT_SIDE_EFFECTS);

	return take_regular_file(fd < 0 ? negative_errno() : fd, ret, ret_status);
}

/* As pread_full(), but a short read that ends at the file's known size saves the second call. */
static ssize_t read_from_file(const struct blob *blob, void *data, size_t size, uint64_t offset)
{
	size_t done = 0;

	while (done < size) {
		ssize_t n =
			pread(blob->fd, (char *)data + done, size - done, (off_t)(offset + done));
		if (n < 0 && errno == EINTR)
			continue;
		if (n < 0)
			return negative_errno();
		done += (size_t)n;
		if (n == 0 || offset + done == blob->size)
			break;
	}
	return (ssize_t)done;
}

ssize_t blob_read(const struct blob *blob, void *data, size_t size, uint64_t offset)
{
	if (blob->fd >= 0)
		return read_from_file(blob, data, size, offset);
	if (offset >= blob->size)
		return 0;
	if (size > blob->size - offset)
		size = blob->size - offset;
	memcpy(data, (const char *)blob->data + offset, size);
	return (ssize_t)size;
}

int blob_read_all(const struct blob *blob, size_t limit, struct buffer *out)
{
	if (blob->size > limit)
		return -E2BIG;

	int r = buffer_reserve(out, blob->size);
	if (r < 0)
		return r;

	ssize_t n = blob_read(blob, out->data + out->size, blob->size, 0);
	if (n > 0)
		out->size += (size_t)n;
	out->data[out->size] = '\0';
	return n < 0 ? (int)n : 0;
}

int blob_copy(const struct blob *blob, int fd)
{
	return blob->fd >= 0 ? copy_contents(blob->fd, fd)
			     : pwrite_all(fd, blob->data, blob->size, 0);
}

int blob_equal(const struct blob *a, const struct blob *b)
{
	if (a->size != b->size)
		return 0;

	_cleanup_free_ char *left = malloc(2 * (size_t)STEP);
	if (!left)
		return -ENOMEM;
	char *right = left + STEP;

	for (uint64_t offset = 0;; offset += STEP) {
		ssize_t n = blob_read(a, left, STEP, offset);
		ssize_t m = blob_read(b, right, STEP, offset);
		if (n < 0 || m < 0)
			return (int)(n < 0 ? n : m);
		if (n != m || memcmp(left, right, (size_t)n) != 0)
			return 0;
		if (n < STEP)
			return 1;
	}
}

void blob_clear(struct blob *blob)
{
	closep(&blob->fd);
	free(blob->data);
	*blob = (struct blob)BLOB_INIT;
}
