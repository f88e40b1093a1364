/* Walking an index without libgit2, which a plain `run` does not load. */
#include "fs/git/index_entries.h"

#include <errno.h>
#include <string.h>

#include "fs/git/module.h"

enum {
	HEADER_SIZE = 12,
	MODE_OFFSET = 24,
	ID_OFFSET = 40,
	SHA1_SIZE = 20,
	SHA256_SIZE = 32,

	FLAG_ASSUME_VALID = 0x8000,
	FLAG_EXTENDED = 0x4000,
	FLAG_STAGE = 0x3000,
	FLAG_NAME_SIZE = 0x0fff,
};

struct index_cursor {
	unsigned char *at;
	unsigned char *end; /* where the checksum starts */
	size_t id_size;
	uint32_t version;
	struct buffer path; /* of the entry that was read last */
};

static void index_cursor_clear(struct index_cursor *cursor)
{
	buffer_clear(&cursor->path);
}

static uint32_t read_big_endian(const unsigned char *at, size_t size)
{
	uint32_t value = 0;

	while (size-- > 0)
		value = value << 8 | *at++;
	return value;
}

/* Version 4 starts a path with how many bytes to drop from the end of the previous one. */
static int drop_suffix(struct index_cursor *cursor)
{
	size_t count = 0;

	while (cursor->at < cursor->end) {
		unsigned char byte = *cursor->at++;

		count = count << 7 | (byte & 0x7f);
		if (count > cursor->path.size)
			break;
		if (!(byte & 0x80)) {
			buffer_truncate(&cursor->path, cursor->path.size - count);
			return 0;
		}
		count++;
	}
	return -EBADMSG;
}

/* Reads one entry's path, and returns its flags. */
static int read_entry(struct index_cursor *cursor)
{
	unsigned char *start = cursor->at;
	size_t size = ID_OFFSET + cursor->id_size + 2;

	if ((size_t)(cursor->end - start) < size + 1)
		return -EBADMSG;

	uint32_t flags = read_big_endian(start + size - 2, 2);
	size += flags & FLAG_EXTENDED ? 2 : 0;
	if ((size_t)(cursor->end - start) < size)
		return -EBADMSG;

	cursor->at += size;
	if (cursor->version < 4)
		buffer_truncate(&cursor->path, 0);
	else if (drop_suffix(cursor) < 0)
		return -EBADMSG;

	unsigned char *nul = memchr(cursor->at, '\0', (size_t)(cursor->end - cursor->at));
	if (!nul)
		return -EBADMSG;
	if (buffer_append(&cursor->path, cursor->at, (size_t)(nul - cursor->at)) < 0)
		return -ENOMEM;

	size = (size_t)(nul + 1 - start);
	if (cursor->version < 4)
		size = (size + 7) & ~(size_t)7;

	size_t name_size = cursor->path.size < FLAG_NAME_SIZE ? cursor->path.size : FLAG_NAME_SIZE;
	if (size > (size_t)(cursor->end - start) || name_size != (flags & FLAG_NAME_SIZE))
		return -EBADMSG;
	cursor->at = start + size;
	return (int)flags;
}

/* With no @visit, only checks that the entries parse with ids of @id_size bytes. */
static int walk(struct buffer *index, size_t id_size, index_visitor *visit, void *userdata)
{
	unsigned char *data = (unsigned char *)index->data;
	int marked = 0;

	if (index->size < HEADER_SIZE + id_size || memcmp(data, "DIRC", 4) != 0)
		return -EBADMSG;

	_cleanup_(index_cursor_clear) struct index_cursor cursor = {
		.at = data + HEADER_SIZE,
		.end = data + index->size - id_size,
		.id_size = id_size,
		.version = read_big_endian(data + 4, 4),
	};
	if (cursor.version < 2 || cursor.version > 4)
		return -EBADMSG;

	for (uint32_t left = read_big_endian(data + 8, 4); left > 0; left--) {
		unsigned char *entry = cursor.at;

		int flags = read_entry(&cursor);
		if (flags < 0)
			return flags;
		/* An entry without a name replaces one of the shared half. */
		if (!visit || cursor.path.size == 0)
			continue;

		int r = visit(userdata, cursor.path.data, read_big_endian(entry + MODE_OFFSET, 4));
		if (r < 0)
			return r;
		if (r > 0 && !(flags & FLAG_STAGE)) {
			entry[ID_OFFSET + id_size] |= FLAG_ASSUME_VALID >> 8;
			marked++;
		}
	}
	return marked;
}

static int update_checksum(struct buffer *index, size_t id_size)
{
	const struct git_module *git;
	size_t size = index->size - id_size;

	int r = git_module_load(&git, NULL);
	return r < 0 ? r
		     : git->digest(index->data, size, (unsigned char *)index->data + size, id_size);
}

int index_entries_visit(struct buffer *index, bool is_shared, index_visitor *visit, void *userdata)
{
	/* The file does not name its hash, but each entry repeats its path's size after its id. */
	int r = walk(index, SHA1_SIZE, NULL, NULL);
	size_t id_size = r == -EBADMSG ? SHA256_SIZE : SHA1_SIZE;

	if (r != -ENOMEM)
		r = walk(index, id_size, visit, userdata);

	int updated = r > 0 && !is_shared ? update_checksum(index, id_size) : 0;
	return updated < 0 ? updated : r;
}
