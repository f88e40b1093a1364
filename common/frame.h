/* Length-prefixed frames with descriptors, and the Unix stream sockets that carry them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/buffer.h"

enum {
	FRAME_MAX_FDS = 16,
	FRAME_MAX_SIZE = 64 << 20,
};

struct frame_fds {
	int items[FRAME_MAX_FDS]; /* close-on-exec; take_fd() one to keep it */
	size_t count;
};

/* -EPIPE if the peer is gone; never raises SIGPIPE. Safe in a signal handler. */
int frame_send(int socket, const void *data, size_t size, const int *fds, size_t fd_count);
/* Fills the empty @data and @fds. -EPIPE if the peer is gone. */
int frame_receive(int socket, struct buffer *data, struct frame_fds *fds);
void frame_fds_clear(struct frame_fds *fds);

/* Whether @fd has input, or has hung up, within @timeout_ms. Signals do not prolong the wait. */
bool wait_readable(int fd, unsigned timeout_ms);

/* A socket named @name in a directory whose path may be of any length. Descriptor or -errno. */
int socket_listen_at(int dir_fd, const char *name);
int socket_connect_at(int dir_fd, const char *name);
