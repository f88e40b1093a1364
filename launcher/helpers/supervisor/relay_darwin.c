/* A pipe cannot be looked into here, so input from one is read ahead of the command. */
#include <errno.h>

#include "launcher/helpers/supervisor/relay.h"

ssize_t pipe_peek(int from, int to, size_t size)
{
	(void)from, (void)to, (void)size;
	return -EINVAL;
}

int pipe_resize(int fd, size_t size)
{
	(void)fd, (void)size;
	return -EINVAL;
}
