/* What the proxy does differently on each system. */
#pragma once

#include <sys/types.h>

#include "common/error.h"

enum {
	BULK_PIPE_SIZE = 1 << 20,
};

/* A pipe through which bytes go from socket to socket without a copy. -ENOSYS if there is none. */
int bulk_pipe_open(int ret_fds[2]);
/* As read(), between such a pipe and a socket. */
ssize_t bulk_move(int from, int to, size_t size);

/* Drops, for good, each right that the proxy does not need. Call it before any thread starts. */
int proxy_confine(struct sbx_error *err);
