/* Encoding and decoding records. One list of fields for each type serves both directions. */
#include "fs/layer/record.h"

#include <string.h>
#include <sys/stat.h>

/* Ids and content numbers stay below this, so that counting up from them cannot overflow. */
#define NUMBER_LIMIT (UINT64_C(1) << 62)

enum field_kind {
	FIELD_END,
	FIELD_U32,
	FIELD_U64,
	FIELD_TIME,
	FIELD_STRING,
	FIELD_XATTRS,
};

struct record_field {
	enum field_kind kind;
	size_t offset;
};

/* clang-format off */
#define FIELD(kind, member) { FIELD_##kind, offsetof(struct record, member) }
#define ORIGINAL_FIELDS \
	FIELD(STRING, original.path), FIELD(U32, original.flags), FIELD(U32, original.mode), \
	FIELD(U64, original.size), FIELD(U64, original.content), FIELD(TIME, original.mtime), \
	FIELD(TIME, original.ctime), FIELD(STRING, original.target)

static const struct record_field layouts[][14] = {
	[RECORD_START] = {
		FIELD(TIME, start.born), FIELD(U64, start.next_inode),
		FIELD(U64, start.next_content),
	},
	[RECORD_INODE] = {
		FIELD(U64, inode.id), FIELD(U32, inode.flags), FIELD(U32, inode.mode),
		FIELD(U32, inode.uid), FIELD(U32, inode.gid), FIELD(U64, inode.ino),
		FIELD(U64, inode.size), FIELD(U64, inode.content), FIELD(TIME, inode.atime),
		FIELD(TIME, inode.mtime), FIELD(TIME, inode.ctime), FIELD(STRING, inode.base_path),
		FIELD(STRING, inode.target),
	},
	[RECORD_NAME] = {
		FIELD(U64, name.directory), FIELD(STRING, name.name), FIELD(U64, name.inode),
		FIELD(TIME, name.time),
	},
	[RECORD_ORIGINAL] = { ORIGINAL_FIELDS },
	[RECORD_NO_ORIGINAL] = { FIELD(STRING, original.path) },
	[RECORD_SEEN] = { FIELD(STRING, original.path), FIELD(TIME, original.ctime) },
	[RECORD_XATTRS] = { FIELD(U64, xattrs.inode), FIELD(XATTRS, xattrs.set) },
	[RECORD_NO_XATTRS] = { FIELD(U64, xattrs.inode) },
	[RECORD_NO_INODE] = { FIELD(U64, inode.id) },
	[RECORD_SECTION] = { FIELD(U32, section.section), FIELD(U64, section.next_checkpoint) },
	[RECORD_MARK] = {
		FIELD(U64, mark.number), FIELD(U32, mark.kind), FIELD(U64, mark.at_ms),
		FIELD(U64, mark.files), FIELD(U64, mark.next_content), FIELD(STRING, mark.label),
	},
	[RECORD_NO_MARK] = { FIELD(U64, mark.number) },
	[RECORD_PROGRAM] = { FIELD(STRING, program) },
	[RECORD_LEFT_OUT] = {
		FIELD(U64, left_out.inode), FIELD(U64, left_out.content),
		FIELD(STRING, left_out.path),
	},
	[RECORD_DELIVERED_OVER] = { ORIGINAL_FIELDS },
	[RECORD_DELIVERED] = { ORIGINAL_FIELDS },
};
/* clang-format on */

static void put_number(struct buffer *out, uint64_t number)
{
	uint8_t bytes[10];
	size_t size = 0;

	for (; number >= 0x80; number >>= 7)
		bytes[size++] = (uint8_t)(number | 0x80);
	bytes[size++] = (uint8_t)number;
	buffer_append(out, bytes, size);
}

static void put_field(struct buffer *out, enum field_kind kind, const void *value)
{
	if (kind == FIELD_U32) {
		put_number(out, *(const uint32_t *)value);
	} else if (kind == FIELD_U64) {
		put_number(out, *(const uint64_t *)value);
	} else if (kind == FIELD_TIME) {
		put_number(out, (uint64_t)((const struct timespec *)value)->tv_sec);
		put_number(out, (uint64_t)((const struct timespec *)value)->tv_nsec);
	} else if (kind == FIELD_XATTRS) {
		const struct xattrs *set = value;

		put_number(out, set->size);
		buffer_append(out, set->size ? set->data : "", set->size);
	} else {
		const char *text = *(const char *const *)value;

		buffer_append(out, text ? text : "", text ? strlen(text) + 1 : 1);
	}
}

void record_encode(const struct record *record, struct buffer *out)
{
	put_number(out, record->type);
	for (const struct record_field *field = layouts[record->type]; field->kind; field++)
		put_field(out, field->kind, (const char *)record + field->offset);
}

static bool get_number(const char **at, const char *end, uint64_t max, uint64_t *ret)
{
	uint64_t number = 0;

	for (unsigned shift = 0; shift < 64 && *at < end; shift += 7) {
		uint8_t byte = (uint8_t)(*at)[0];

		(*at)++;
		number |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80) {
			*ret = number;
			return number <= max;
		}
	}
	return false;
}

static bool get_field(const char **at, const char *end, enum field_kind kind, void *value)
{
	uint64_t number, nanoseconds;

	if (kind == FIELD_STRING) {
		const char *nul = memchr(*at, '\0', (size_t)(end - *at));
		if (!nul)
			return false;
		*(const char **)value = *at;
		*at = nul + 1;
		return true;
	}

	if (!get_number(at, end, kind == FIELD_U32 ? UINT32_MAX : UINT64_MAX, &number))
		return false;
	if (kind == FIELD_XATTRS) {
		if (number > (size_t)(end - *at))
			return false;
		*(struct xattrs *)value = (struct xattrs){ *at, number };
		*at += number;
		return true;
	}
	if (kind == FIELD_U32)
		*(uint32_t *)value = (uint32_t)number;
	else if (kind == FIELD_U64)
		*(uint64_t *)value = number;
	else if (get_number(at, end, 999999999, &nanoseconds))
		*(struct timespec *)value = (struct timespec){ (time_t)number, (long)nanoseconds };
	else
		return false;
	return true;
}

/* Relative, normalized and not the root: nothing that could lead out of a directory. */
static bool is_plain_path(const char *path)
{
	if (!path)
		return false;
	for (;; path++) {
		size_t size = strcspn(path, "/");

		if (size <= 2 && strspn(path, ".") >= size)
			return false;
		path += size;
		if (!*path)
			return true;
	}
}

static bool inode_is_valid(const struct inode_record *inode)
{
	if (inode->id == 0 || inode->id >= NUMBER_LIMIT || inode->content >= NUMBER_LIMIT ||
	    inode->size > INT64_MAX || (inode->flags & ~(uint32_t)INODE_FLAGS))
		return false;
	if (*inode->base_path && !is_plain_path(inode->base_path))
		return false;
	if ((inode->flags & INODE_BORROWED) && (!*inode->base_path || inode->content))
		return false;
	if (!S_ISREG(inode->mode) && (inode->content || (inode->flags & INODE_BORROWED)))
		return false;
	if (!S_ISDIR(inode->mode) && (inode->flags & INODE_INHERITED))
		return false;
	return (inode->mode & S_IFMT) != 0 && S_ISLNK(inode->mode) == (*inode->target != '\0');
}

static bool record_is_valid(const struct record *record)
{
	switch (record->type) {
	case RECORD_START:
		return record->start.next_inode < NUMBER_LIMIT &&
		       record->start.next_content < NUMBER_LIMIT;
	case RECORD_INODE:
		return inode_is_valid(&record->inode);
	case RECORD_XATTRS:
	case RECORD_NO_XATTRS:
	case RECORD_NO_INODE:
	case RECORD_PROGRAM:
		return true;
	case RECORD_SECTION:
		return record->section.section <= SECTION_PAST &&
		       record->section.next_checkpoint > 0 &&
		       record->section.next_checkpoint < NUMBER_LIMIT;
	case RECORD_MARK:
	case RECORD_NO_MARK:
		return record->mark.kind <= MARK_INSTANT && record->mark.number < NUMBER_LIMIT;
	case RECORD_LEFT_OUT:
		return is_plain_path(record->left_out.path);
	case RECORD_NAME:
		return is_plain_path(record->name.name) && !strchr(record->name.name, '/');
	default:
		return is_plain_path(record->original.path) &&
		       record->original.content < NUMBER_LIMIT &&
		       !(record->original.flags & ~(uint32_t)ORIGINAL_FLAGS);
	}
}

int record_decode(const char **at, const char *end, struct record *ret)
{
	struct record record;
	uint64_t type;

	if (!get_number(at, end, ARRAY_SIZE(layouts) - 1, &type) || type == 0)
		return -EBADMSG;

	memset(&record, 0, sizeof(record));
	record.type = (enum record_type)type;
	for (const struct record_field *field = layouts[type]; field->kind; field++)
		if (!get_field(at, end, field->kind, (char *)&record + field->offset))
			return -EBADMSG;
	if (!record_is_valid(&record))
		return -EBADMSG;

	*ret = record;
	return 0;
}
