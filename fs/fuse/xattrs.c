/* The requests for extended attributes. */
#include <sys/xattr.h>

#include "fs/fuse/internal.h"

/* A @size of 0 asks how large the answer is. */
void on_getxattr(fuse_req_t request, fuse_ino_t number, const char *name, size_t size)
{
	_cleanup_buffer_ struct buffer answer = { 0 };

	int r = node_get_xattr(tree_of(request), node_of(request, number), name, &answer);
	if (r < 0)
		fuse_reply_err(request, xattr_errno(r));
	else if (size == 0)
		fuse_reply_xattr(request, answer.size);
	else if (size < answer.size)
		fuse_reply_err(request, ERANGE);
	else
		fuse_reply_buf(request, answer.data, answer.size);
}

void on_listxattr(fuse_req_t request, fuse_ino_t number, size_t size)
{
	on_getxattr(request, number, NULL, size);
}

void on_setxattr(fuse_req_t request, fuse_ino_t number, const char *name, const char *value,
		 size_t size, int wire_flags)
{
	unsigned flags = (wire_flags & XATTR_CREATE ? XATTR_MUST_BE_NEW : 0) |
			 (wire_flags & XATTR_REPLACE ? XATTR_MUST_EXIST : 0);

	int r = node_set_xattr(tree_of(request), node_of(request, number),
			       (struct xattr){ name, value, size }, flags);
	fuse_reply_err(request, xattr_errno(r));
}

void on_removexattr(fuse_req_t request, fuse_ino_t number, const char *name)
{
	int r = node_set_xattr(tree_of(request), node_of(request, number),
			       (struct xattr){ .name = name }, XATTR_MUST_EXIST);
	fuse_reply_err(request, xattr_errno(r));
}
