/* HTTP/1.1 heads and bodies, read strictly: what two parsers could read differently is refused. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/buffer.h"

enum {
	HTTP_HEAD_LIMIT = 64 << 10,
	HTTP_FIELD_LIMIT = 200,
};

struct http_field {
	const char *name;
	const char *value;
};

/* Starts zeroed. Its strings lie in @text. */
struct http_head {
	char *text;
	const char *method; /* of a request */
	const char *target;
	int status; /* of a response */
	const char *reason;
	bool old_version; /* HTTP/1.0 */
	struct http_field fields[HTTP_FIELD_LIMIT];
	size_t field_count;
	bool chunked;
	bool has_length;
	uint64_t length;
};

/* The size of the head at @data with its empty line, or 0 if it is not whole yet. */
size_t http_head_size(const char *data, size_t size);

/* These fill the zeroed @out from a whole head. 0, -EBADMSG, -E2BIG or -ENOMEM. */
int http_parse_request(const char *data, size_t size, struct http_head *out);
int http_parse_response(const char *data, size_t size, struct http_head *out);
void http_head_clear(struct http_head *head);

#define _cleanup_http_head_ _cleanup_(http_head_clear)

/* The value of the first field @name, or NULL. */
const char *http_field(const struct http_head *head, const char *name);
/* Whether the Connection fields of @head list @option. */
bool http_connection_has(const struct http_head *head, const char *option);

/*
 * Appends the fields that go on to the next hop, less those named @except (may be NULL), and then
 * the one that frames the body.
 */
void http_append_fields(struct buffer *out, const struct http_head *head, const char *except);

enum http_body_state {
	BODY_DONE,
	BODY_UNTIL_CLOSE,
	BODY_COUNTED,
	BODY_CHUNK_START,
	BODY_CHUNK_SIZE,
	BODY_CHUNK_EXTENSION,
	BODY_CHUNK_DATA,
	BODY_CHUNK_END,
	BODY_TRAILER_START,
	BODY_TRAILER,
};

/* Finds the end of a body as its bytes go by. */
struct http_body {
	enum http_body_state state;
	uint64_t remaining;
	bool chunked;
	bool needs_line_feed; /* a carriage return was the last byte */
};

struct http_body http_request_body(const struct http_head *request);
struct http_body http_response_body(const struct http_head *response, const char *method);
bool http_body_is_done(const struct http_body *body);

/* How many bytes of @data belong to the body, or -EBADMSG. */
ssize_t http_body_scan(struct http_body *body, const char *data, size_t size);
/* How many of the next bytes hold no framing, and so need no scan. */
uint64_t http_body_opaque(const struct http_body *body);
/* Notes that @size of those bytes were passed on. */
void http_body_skip(struct http_body *body, size_t size);
