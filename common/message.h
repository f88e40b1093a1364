/* Messages between our own processes: a JSON object and some descriptors, on a stream socket. */
#pragma once

#include <stddef.h>

#include "common/frame.h"
#include "common/json.h"

struct message {
	json_t *body;
	struct frame_fds fds;
};

/* @body NULL is a failed allocation. -EPIPE if the peer is gone; never raises SIGPIPE. */
int message_send(int socket, const json_t *body, const int *fds, size_t fd_count);
/* Sends {"error": {"code", "message"}}. */
int message_send_error(int socket, const struct sbx_error *error);

/*
 * Fills the zeroed @out. -EPIPE if the peer is gone. What message_send_error() sent comes back as
 * that failure.
 */
int message_receive(int socket, struct message *out, struct sbx_error *err);
void message_clear(struct message *message);
