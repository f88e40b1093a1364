/* One direction of a connection. It reads only when all that it read before has been written. */
#pragma once

#include "launcher/helpers/proxy/channel.h"
#include "launcher/helpers/proxy/http.h"

/* Starts zeroed, but for the first three. */
struct flow {
	struct channel *source, *sink;
	unsigned *spare_pipes; /* how many more the proxy may open */

	struct buffer in;  /* read, and not yet looked at */
	struct buffer out; /* to be written; a caller may append a head */
	size_t written;	   /* of @out */
	struct http_body body;
	bool sink_failed;

	bool has_pipe;
	int pipe[2];
	size_t piped; /* bytes in the pipe, which go before @out */
};

/* Forgets all that is on its way. With @keep_input, but for what was read ahead. */
void flow_clear(struct flow *flow, bool keep_input);

/* Writes all that is waiting. 0, -EAGAIN or a failure. */
int flow_flush(struct flow *flow);

/* Reads a head. 1 if there is one, 0 if the source ended before it began, -EAGAIN or a failure. */
int flow_read_head(struct flow *flow, int parse(const char *, size_t, struct http_head *),
		   struct http_head *out);

/* Moves a piece of @body. 1 if there may be more, 0 once all is written, -EAGAIN or a failure. */
int flow_move(struct flow *flow);
