#include "common/error.h"
#include "common/platform.h"
#include "launcher/helpers/supervisor/relay.h"

ssize_t pipe_peek(int from, int to, size_t size)
{
	ssize_t n = tee(from, to, size, SPLICE_F_NONBLOCK);

	return n < 0 ? negative_errno() : n;
}

int pipe_resize(int fd, size_t size)
{
	return fcntl(fd, F_SETPIPE_SZ, (int)size) < 0 ? negative_errno() : 0;
}
