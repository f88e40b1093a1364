/* The wire formats: Connect's envelopes, its bytes fields, and the errors of both halves. */
#pragma once

#include <errno.h>

#include "tools/http/reply.h"

#define MEDIA_CONNECT_STREAM "application/connect+json"

/* Errnos that have a meaning of their own here. */
enum {
	NOT_AUTHENTICATED = ENOMSG,
	NOT_RUNNING = ENOTCONN,
	/* A stream is cut. Clients then ask whether the sandbox still runs, and say so. */
	SANDBOX_KILLED = ECONNABORTED,
};

enum {
	ENVELOPE_HEAD_BYTES = 5,
};

/* Leaves in @body the one message that it holds in an envelope. */
int envelope_unwrap(struct buffer *body, struct sbx_error *err);

/* The next three leave @to failed if memory runs out. */

/* Takes @message. */
void envelope_append(struct buffer *to, json_t *message);
/* The event in which a command has written @data to @stream: "stdout", "stderr" or "pty". */
void envelope_append_output(struct buffer *to, const char *stream, const void *data, size_t size);
/* Ends a stream, with the failure @err unless that is NULL. */
void envelope_append_end(struct buffer *to, const struct sbx_error *err);

/* Appends the bytes that @text stands for. It may use either alphabet, and lack its padding. */
int base64_decode(const char *text, struct buffer *to, struct sbx_error *err);

enum http_status e2b_status(const struct sbx_error *err);
/* The body of a failure, as Connect or the REST API has it. NULL without memory. */
json_t *connect_error(const struct sbx_error *err);
json_t *rest_error(const struct sbx_error *err);
