/* What the server answers: JSON, errors and events. */
#pragma once

#include "common/buffer.h"
#include "common/json.h"

enum http_status {
	HTTP_STATUS_OK = 200,
	HTTP_STATUS_CREATED = 201,
	HTTP_STATUS_NO_CONTENT = 204,
	HTTP_STATUS_BAD_REQUEST = 400,
	HTTP_STATUS_UNAUTHORIZED = 401,
	HTTP_STATUS_FORBIDDEN = 403,
	HTTP_STATUS_NOT_FOUND = 404,
	HTTP_STATUS_BAD_METHOD = 405,
	HTTP_STATUS_CONFLICT = 409,
	HTTP_STATUS_TOO_LARGE = 413,
	HTTP_STATUS_TOO_MANY = 429,
	HTTP_STATUS_INTERNAL = 500,
	HTTP_STATUS_NOT_IMPLEMENTED = 501,
	HTTP_STATUS_BAD_GATEWAY = 502,
	HTTP_STATUS_UNAVAILABLE = 503,
	HTTP_STATUS_GATEWAY_TIMEOUT = 504,
	HTTP_STATUS_NO_SPACE = 507,
};

#define MEDIA_JSON "application/json"

struct reply {
	enum http_status status;
	const char *media_type; /* a constant */
	struct strv headers;	/* names and values in turn */
	struct buffer body;
};

/* Makes @json the body. NULL is a failed allocation. */
int reply_json(struct reply *reply, const json_t *json, struct sbx_error *err);
/* Replaces the status and the body with an error: {"error": {"code", "message"}}. */
void reply_error(struct reply *reply, enum http_status status, const char *message);
/* The same, with the status that fits the code of @err. */
void reply_failure(struct reply *reply, const struct sbx_error *err);
/* The body of that reply. NULL without memory. */
json_t *failure_to_json(const struct sbx_error *err);
/* Appends the codes that an error can have to @codes, and their statuses to @numbers. */
void reply_list_errors(struct strv *codes, struct buffer *numbers);

/* Server-sent events, 0 or -ENOMEM. The data is one line of JSON, so output cannot forge one. */
int sse_append(struct buffer *out, const char *name, const char *json);

/*
 * Appends an event {"text": ...} for a piece of a stream, if it completes any character. @held
 * keeps the start of a character that the piece cuts. An empty piece ends the stream.
 */
int sse_append_text(struct buffer *out, const char *name, struct buffer *held, const void *data,
		    size_t size);
