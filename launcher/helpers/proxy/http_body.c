/* Finds where a body ends. It is passed on unchanged, so its chunks must be exactly right. */
#include <openssl/crypto.h>

#include "common/text.h"
#include "launcher/helpers/proxy/http.h"

struct http_body http_request_body(const struct http_head *request)
{
	if (request->chunked)
		return (struct http_body){ .state = BODY_CHUNK_START, .chunked = true };
	return (struct http_body){ .state = request->length > 0 ? BODY_COUNTED : BODY_DONE,
				   .remaining = request->length };
}

struct http_body http_response_body(const struct http_head *response, const char *method)
{
	if (streq(method, "HEAD") || response->status < 200 || response->status == 204 ||
	    response->status == 304)
		return (struct http_body){ .state = BODY_DONE };
	if (!response->chunked && !response->has_length)
		return (struct http_body){ .state = BODY_UNTIL_CLOSE };
	return http_request_body(response);
}

bool http_body_is_done(const struct http_body *body)
{
	return body->state == BODY_DONE && !body->needs_line_feed;
}

uint64_t http_body_opaque(const struct http_body *body)
{
	if (body->state == BODY_UNTIL_CLOSE)
		return UINT64_MAX;
	if (body->needs_line_feed)
		return 0;
	return body->state == BODY_COUNTED || body->state == BODY_CHUNK_DATA ? body->remaining : 0;
}

void http_body_skip(struct http_body *body, size_t size)
{
	if (body->state == BODY_UNTIL_CLOSE)
		return;
	body->remaining -= size;
	if (body->remaining == 0)
		body->state = body->state == BODY_COUNTED ? BODY_DONE : BODY_CHUNK_END;
}

static bool end_line(struct http_body *body)
{
	switch (body->state) {
	case BODY_CHUNK_SIZE:
	case BODY_CHUNK_EXTENSION:
		body->state = body->remaining > 0 ? BODY_CHUNK_DATA : BODY_TRAILER_START;
		break;
	case BODY_CHUNK_END:
		body->state = BODY_CHUNK_START;
		break;
	case BODY_TRAILER:
		body->state = BODY_TRAILER_START;
		break;
	case BODY_TRAILER_START:
		body->state = BODY_DONE;
		break;
	default:
		return false;
	}
	body->needs_line_feed = true;
	return true;
}

static bool take_size_byte(struct http_body *body, unsigned char byte)
{
	int digit = OPENSSL_hexchar2int(byte);

	if (digit >= 0 && body->remaining >> 56 == 0) {
		body->remaining = body->remaining << 4 | (unsigned)digit;
		body->state = BODY_CHUNK_SIZE;
		return true;
	}
	if (body->state == BODY_CHUNK_START || (byte != ';' && byte != ' '))
		return false;
	body->state = BODY_CHUNK_EXTENSION;
	return true;
}

static bool take_framing_byte(struct http_body *body, unsigned char byte)
{
	if (body->needs_line_feed) {
		body->needs_line_feed = false;
		return byte == '\n';
	}
	if (byte == '\r')
		return end_line(body);
	if (body->state == BODY_CHUNK_START || body->state == BODY_CHUNK_SIZE)
		return take_size_byte(body, byte);
	if (body->state == BODY_TRAILER_START)
		body->state = BODY_TRAILER;
	return body->state != BODY_CHUNK_END && (byte >= ' ' || byte == '\t');
}

ssize_t http_body_scan(struct http_body *body, const char *data, size_t size)
{
	size_t taken = 0;

	while (taken < size && !http_body_is_done(body)) {
		uint64_t opaque = http_body_opaque(body);

		if (opaque > 0) {
			size_t run = opaque < size - taken ? (size_t)opaque : size - taken;

			http_body_skip(body, run);
			taken += run;
		} else if (!take_framing_byte(body, (unsigned char)data[taken++])) {
			return -EBADMSG;
		}
	}
	return (ssize_t)taken;
}
