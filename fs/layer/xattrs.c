/* Packing and unpacking extended attributes. */
#include "fs/layer/xattrs.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>

bool xattrs_next(struct xattrs *rest, struct xattr *ret)
{
	size_t head = (rest->size ? strnlen(rest->data, rest->size) : 0) + 3;

	if (head > rest->size)
		return false;

	size_t size = (uint8_t)rest->data[head - 2] | (size_t)(uint8_t)rest->data[head - 1] << 8;
	if (size > rest->size - head)
		return false;

	*ret = (struct xattr){ rest->data, rest->data + head, size };
	*rest = (struct xattrs){ rest->data + head + size, rest->size - head - size };
	return true;
}

int xattrs_append(struct buffer *out, struct xattr xattr)
{
	const uint8_t size[] = { (uint8_t)xattr.size, (uint8_t)(xattr.size >> 8) };

	if (xattr.size > UINT16_MAX)
		return -ENOSPC;
	buffer_append(out, xattr.name, strlen(xattr.name) + 1);
	buffer_append(out, size, sizeof(size));
	if (xattr.size > 0)
		buffer_append(out, xattr.value, xattr.size);
	return out->failed ? -ENOMEM : 0;
}
