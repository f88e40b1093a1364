/* write: stdin, to a file of the workspace. */
#include "common/file.h"
#include "tools/sbxctl/invocation.h"

/*
 * The file is emptied only once this much, or all, has been read. So input that cannot be read
 * costs nothing, and `read ID f | sed ... | write ID f` works.
 */
enum {
	PIECE_SIZE = 16 << 20,
};

int verb_write(struct invocation *call, struct sbx_error *err)
{
	_cleanup_free_ char *piece = malloc(PIECE_SIZE);
	_cleanup_close_ int fd = -1;
	const char *path = operand(call, 1);
	ssize_t size;

	if (!piece)
		return error_oom(err);
	do {
		size = read_full(STDIN_FILENO, piece, PIECE_SIZE);
		if (size < 0)
			return error_errno(err, (int)size, "cannot read standard input");

		int r = fd < 0 ? sbx_open_write(call->sandbox, path, &fd, err) : 0;
		if (r < 0)
			return r;
		r = write_all(fd, piece, (size_t)size);
		if (r < 0)
			return error_errno(err, r, "cannot write '%s'", path);
	} while (size == PIECE_SIZE);

	if (close(take_fd(&fd)) < 0)
		return error_errno(err, negative_errno(), "cannot write '%s'", path);
	return 0;
}
