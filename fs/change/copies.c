#include "fs/change/copies.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/file.h"
#include "common/platform.h"

/* For each copy, its size in 32 bits, little-endian, and then its bytes. */
#define PACK_FILE "pack"

enum {
	PACKED_SIZE_MAX = 64 << 10,
	HEADER_SIZE = 4,
};

struct copy_name {
	char text[sizeof("-9223372036854775808")];
};

static struct copy_name copy_name(copy_number copy)
{
	struct copy_name name;

	snprintf(name.text, sizeof(name.text), "%" PRId64, copy);
	return name;
}

void copies_clear(struct copies *copies)
{
	closep(&copies->pack_fd);
}

int copies_load(int dir_fd, struct copies *ret)
{
	struct blob pack = BLOB_INIT;

	int r = dir_fd < 0 ? 0 : blob_open(dir_fd, PACK_FILE, O_RDONLY, &pack, NULL);
	if (r < 0 && r != -ENOENT)
		return r;
	*ret = (struct copies){ .dir_fd = dir_fd, .pack_fd = pack.fd };
	return 0;
}

static int create_file(const struct copies *copies, const char *name)
{
	int fd = openat(copies->dir_fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return fd < 0 ? negative_errno() : fd;
}

static int store_in_pack(struct copies *copies, const struct blob *bytes, copy_number *ret)
{
	_cleanup_free_ uint8_t *record = malloc(HEADER_SIZE + bytes->size);
	ssize_t size = record ? blob_read(bytes, record + HEADER_SIZE, bytes->size, 0) : -ENOMEM;

	if (size < 0)
		return (int)size;
	for (unsigned i = 0; i < HEADER_SIZE; i++)
		record[i] = (uint8_t)(size >> (8 * i));

	if (copies->pack_fd < 0)
		copies->pack_fd = create_file(copies, PACK_FILE);
	if (copies->pack_fd < 0)
		return copies->pack_fd;

	int r = pwrite_all(copies->pack_fd, record, HEADER_SIZE + (size_t)size, copies->pack_size);
	if (r < 0)
		return r;
	*ret = -(copy_number)(copies->pack_size + HEADER_SIZE);
	copies->pack_size += HEADER_SIZE + (size_t)size;
	return 0;
}

static int store_in_file(struct copies *copies, const struct blob *bytes, copy_number *ret)
{
	_cleanup_close_ int fd = create_file(copies, copy_name(++copies->file_count).text);

	int r = fd < 0 ? fd : blob_copy(bytes, fd);
	if (r >= 0)
		*ret = copies->file_count;
	return r;
}

int copies_store(struct copies *copies, const struct content *content, copy_number *ret)
{
	if (!mode_is_file(content->mode)) {
		*ret = 0;
		return 0;
	}
	if (content->bytes.size > PACKED_SIZE_MAX)
		return store_in_file(copies, &content->bytes, ret);
	return store_in_pack(copies, &content->bytes, ret);
}

int copies_flush(const struct copies *copies)
{
	if (!is_few_to_flush(copies->file_count))
		return flush_file_system(copies->dir_fd);

	for (copy_number copy = 1; copy <= copies->file_count; copy++) {
		_cleanup_close_ int fd =
			openat(copies->dir_fd, copy_name(copy).text, O_RDONLY | O_CLOEXEC);
		if (fd < 0 || fsync(fd) < 0)
			return negative_errno();
	}
	return copies->pack_fd >= 0 && fsync(copies->pack_fd) < 0 ? negative_errno() : 0;
}

static int read_pack(const struct copies *copies, void *data, size_t size, uint64_t offset)
{
	ssize_t n = pread_full(copies->pack_fd, data, size, offset);

	return n < 0 ? (int)n : (size_t)n < size ? -EBADMSG : 0;
}

static int open_in_pack(const struct copies *copies, uint64_t offset, struct content *out)
{
	uint8_t header[HEADER_SIZE];
	size_t size = 0;

	if (copies->pack_fd < 0 || offset < HEADER_SIZE || offset > INT64_MAX / 2)
		return -EBADMSG;
	int r = read_pack(copies, header, HEADER_SIZE, offset - HEADER_SIZE);
	if (r < 0)
		return r;
	for (unsigned i = 0; i < HEADER_SIZE; i++)
		size |= (size_t)header[i] << (8 * i);
	if (size > PACKED_SIZE_MAX)
		return -EBADMSG;

	_cleanup_free_ char *data = malloc(size + 1);
	r = data ? read_pack(copies, data, size, offset) : -ENOMEM;
	if (r < 0)
		return r;
	data[size] = '\0';
	content_take_bytes(out, TAKE_PTR(data), size);
	return 0;
}

int copies_open(const struct copies *copies, mode_t mode, copy_number copy, struct content *out)
{
	out->mode = mode;
	if (!mode_is_file(mode))
		return 0;
	if (copy > 0)
		return blob_open(copies->dir_fd, copy_name(copy).text, O_RDONLY, &out->bytes, NULL);
	return open_in_pack(copies, -(uint64_t)copy, out);
}

int copies_match(const struct copies *copies, mode_t mode, copy_number copy,
		 const struct content *content)
{
	_cleanup_content_ struct content stored = CONTENT_INIT;

	if (mode_tracked_bits(mode) != mode_tracked_bits(content->mode))
		return 0;

	int r = copies_open(copies, mode, copy, &stored);
	return r < 0 ? r : content_same(&stored, content);
}
