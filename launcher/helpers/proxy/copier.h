/* Copies one direction of a connection. It reads only once all that it read is written. */
#pragma once

#include "launcher/helpers/proxy/async_socket.h"
#include "launcher/helpers/proxy/http.h"

/* Starts zeroed, except for the first three fields. */
struct copier {
	struct async_socket *source, *sink;
	unsigned *spare_pipes; /* how many more the proxy may open */

	struct buffer in;  /* read, and not yet parsed */
	struct buffer out; /* to be written; a caller may append a head */
	size_t written;	   /* of @out */
	struct http_body body;
	bool sink_failed;

	bool has_pipe;
	int pipe[2];
	size_t piped; /* bytes in the pipe, which go before @out */
};

/* Drops all buffered bytes. With @keep_input, @in is kept for the next request. */
void copier_clear(struct copier *copier, bool keep_input);

/* Writes all that is waiting. 0, -EAGAIN or a failure. */
int copier_flush(struct copier *copier);

/* Reads a head. 1 if there is one, 0 if the source ended before it began, -EAGAIN or a failure. */
int copier_read_head(struct copier *copier, int parse(const char *, size_t, struct http_head *),
		     struct http_head *out);

/* Moves a piece of @body. 1 if there may be more, 0 once all is written, -EAGAIN or a failure. */
int copier_copy_body(struct copier *copier);
