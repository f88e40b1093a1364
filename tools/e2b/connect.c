/* An envelope is a byte of flags, the message's size in four bytes, and the message. */
#include "tools/e2b/connect.h"

#include <arpa/inet.h>
#include <openssl/evp.h>

#include "common/name.h"
#include "common/text.h"

enum {
	ENVELOPE_ENDS_STREAM = 1 << 1,
};

int envelope_unwrap(struct buffer *body, struct sbx_error *err)
{
	uint32_t size;

	if (body->size < ENVELOPE_HEAD_BYTES)
		return error_set(err, -EINVAL, "the request is not in an envelope");
	if (body->data[0] != 0)
		return error_set(err, -EINVAL,
				 "the envelope has flags; send a plain message, uncompressed");
	memcpy(&size, body->data + 1, sizeof(size));
	size = ntohl(size);
	if (size != body->size - ENVELOPE_HEAD_BYTES)
		return error_set(err, -EINVAL, "the request must be exactly one whole envelope");

	buffer_consume(body, ENVELOPE_HEAD_BYTES);
	return 0;
}

static void append_head(struct buffer *to, uint8_t flags, size_t size)
{
	uint32_t wire_size = htonl((uint32_t)size);

	buffer_append(to, &flags, sizeof(flags));
	buffer_append(to, &wire_size, sizeof(wire_size));
}

static void append_json(struct buffer *to, uint8_t flags, json_t *message)
{
	_cleanup_free_ char *text = NULL;

	if (json_to_text(message, &text, NULL) < 0) {
		to->failed = true;
	} else {
		append_head(to, flags, strlen(text));
		buffer_append_string(to, text);
	}
	json_decref(message);
}

void envelope_append(struct buffer *to, json_t *message)
{
	append_json(to, 0, message);
}

/* Written in place: jansson would copy and scan all of a command's output three times. */
void envelope_append_output(struct buffer *to, const char *stream, const void *data, size_t size)
{
	static const char before[] = "{\"event\":{\"data\":{\"", between[] = "\":\"",
			  after[] = "\"}}}";
	size_t encoded = (size + 2) / 3 * 4;

	append_head(to, 0,
		    strlen(before) + strlen(stream) + strlen(between) + encoded + strlen(after));
	buffer_printf(to, "%s%s%s", before, stream, between);
	if (buffer_reserve(to, encoded) >= 0)
		to->size += (size_t)EVP_EncodeBlock((unsigned char *)to->data + to->size, data,
						    (int)size);
	buffer_append_string(to, after);
}

void envelope_append_end(struct buffer *to, const struct sbx_error *err)
{
	append_json(to, ENVELOPE_ENDS_STREAM,
		    err ? json_pack("{s:o}", "error", connect_error(err)) : json_object());
}

int base64_decode(const char *text, struct buffer *to, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer padded = { 0 };
	size_t size = strspn(text, ALPHANUMERIC "+/-_"), missing = -size % 4;
	size_t padding = strspn(text + size, "=");

	if (text[size + padding] != '\0' || missing == 3 || (padding != 0 && padding != missing))
		return error_set(err, -EINVAL, "bytes must be given in base64");
	if (size == 0)
		return 0;

	buffer_append(&padded, text, size);
	if (buffer_append(&padded, "AA", missing) < 0 || buffer_reserve(to, padded.size) < 0)
		return error_oom(err);
	for (char *at = padded.data; (at = strpbrk(at, "-_"));)
		*at = *at == '-' ? '+' : '/';

	size_t before = to->size;
	to->size += (size_t)EVP_DecodeBlock((unsigned char *)to->data + before,
					    (unsigned char *)padded.data, (int)padded.size);
	to->size -= missing;
	to->data[to->size] = '\0';
	return 0;
}

static const struct failure {
	enum http_status status;
	const char *code; /* Connect's */
	int errnos[8];
} failures[] = {
	{ HTTP_STATUS_INTERNAL, "internal", { 0 } },
	{ HTTP_STATUS_BAD_REQUEST,
	  "invalid_argument",
	  { EINVAL, EISDIR, ENOTDIR, ELOOP, ENAMETOOLONG, ENXIO, ERANGE } },
	/* Not 409, by which a pause means that the sandbox was paused already. */
	{ HTTP_STATUS_BAD_REQUEST, "failed_precondition", { EBUSY, ESTALE, ENOTEMPTY, ETXTBSY } },
	{ HTTP_STATUS_UNAUTHORIZED, "unauthenticated", { NOT_AUTHENTICATED } },
	{ HTTP_STATUS_FORBIDDEN, "permission_denied", { EPERM, EXDEV, EACCES, EROFS } },
	{ HTTP_STATUS_NOT_FOUND, "not_found", { ENOENT } },
	{ HTTP_STATUS_CONFLICT, "already_exists", { EEXIST } },
	/* Clients take "resource_exhausted" for a rate limit, and advise trying again. */
	{ HTTP_STATUS_TOO_LARGE, "invalid_argument", { E2BIG, EFBIG } },
	{ HTTP_STATUS_TOO_MANY, "resource_exhausted", { EAGAIN } },
	{ HTTP_STATUS_NOT_IMPLEMENTED, "unimplemented", { ENOTSUP } },
	{ HTTP_STATUS_BAD_GATEWAY, "unavailable", { NOT_RUNNING, SANDBOX_KILLED } },
	{ HTTP_STATUS_UNAVAILABLE, "unavailable", { ECANCELED, EINTR, EMFILE, ENFILE } },
	{ HTTP_STATUS_GATEWAY_TIMEOUT, "deadline_exceeded", { ETIMEDOUT } },
	{ HTTP_STATUS_NO_SPACE, "resource_exhausted", { ENOSPC, EDQUOT } },
};

static const struct failure *failure_of(const struct sbx_error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(failures); i++)
		for (const int *code = failures[i].errnos; *code != 0; code++)
			if (*code == -err->code)
				return &failures[i];
	return &failures[0];
}

enum http_status e2b_status(const struct sbx_error *err)
{
	return failure_of(err)->status;
}

json_t *connect_error(const struct sbx_error *err)
{
	return json_pack("{s:s, s:o}", "code", failure_of(err)->code, "message",
			 json_text(sbx_error_message(err)));
}

json_t *rest_error(const struct sbx_error *err)
{
	return json_pack("{s:i, s:o}", "code", (int)e2b_status(err), "message",
			 json_text(sbx_error_message(err)));
}
