/* read: a file of the workspace, to stdout. */
#include "common/file.h"
#include "tools/sbxctl/invocation.h"

int verb_read(struct invocation *call, struct sbx_error *err)
{
	_cleanup_close_ int fd = -1;
	char piece[64 << 10];
	ssize_t size;

	int r = sbx_open_read(call->sandbox, operand(call, 1), &fd, err);
	if (r < 0)
		return r;

	while ((size = read_full(fd, piece, sizeof(piece))) > 0)
		if (output_untrusted(&call->out, piece, (size_t)size) < 0)
			break;
	output_end_untrusted(&call->out);
	return size < 0 ? error_errno(err, (int)size, "cannot read '%s'", operand(call, 1)) : 0;
}
