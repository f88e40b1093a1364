/* kqueue would need a descriptor for each file, so on macOS nothing is watched: all is polled. */
#include "fs/layer/watch.h"

#include <errno.h>

int watch_open(void)
{
	return -ENOSYS;
}

int watch_add(int fd, int dir_fd)
{
	(void)fd, (void)dir_fd;
	return -ENOSYS;
}

int watch_add_moves(int fd, int dir_fd)
{
	(void)fd, (void)dir_fd;
	return -ENOSYS;
}

void watch_remove(int fd, int watch)
{
	(void)fd, (void)watch;
}

int watch_drain(int fd, watch_event_fn *each, void *data)
{
	(void)fd, (void)each, (void)data;
	return -ENOSYS;
}
