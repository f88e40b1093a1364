/* Bodies, and the one place where an errno becomes a status. */
#include "tools/http/reply.h"

#include <string.h>

#include "common/text.h"

static const struct {
	enum http_status status;
	const char *code; /* of the error object */
	int errnos[8];
} statuses[] = {
	{ HTTP_STATUS_BAD_REQUEST,
	  "bad_request",
	  { EINVAL, EISDIR, ENOTDIR, ELOOP, ENAMETOOLONG, ENXIO, ERANGE } },
	{ HTTP_STATUS_UNAUTHORIZED, "unauthorized", { 0 } },
	{ HTTP_STATUS_FORBIDDEN, "forbidden", { EPERM, EXDEV, EACCES, EROFS } },
	{ HTTP_STATUS_NOT_FOUND, "not_found", { ENOENT } },
	{ HTTP_STATUS_BAD_METHOD, "method_not_allowed", { 0 } },
	{ HTTP_STATUS_CONFLICT, "conflict", { EBUSY, EEXIST, ESTALE, ENOTEMPTY } },
	{ HTTP_STATUS_TOO_LARGE, "too_large", { E2BIG, EFBIG } },
	{ HTTP_STATUS_TOO_MANY, "too_many", { EAGAIN } },
	{ HTTP_STATUS_INTERNAL, "internal", { 0 } },
	{ HTTP_STATUS_UNAVAILABLE, "unavailable", { ECANCELED, EINTR, EMFILE, ENFILE } },
	{ HTTP_STATUS_NO_SPACE, "no_space", { ENOSPC, EDQUOT } },
};

static const char *code_of(enum http_status status)
{
	for (size_t i = 0; i < ARRAY_SIZE(statuses); i++)
		if (statuses[i].status == status)
			return statuses[i].code;
	return "internal";
}

void reply_list_errors(struct strv *codes, struct buffer *numbers)
{
	for (size_t i = 0; i < ARRAY_SIZE(statuses); i++) {
		strv_add(codes, statuses[i].code);
		buffer_printf(numbers, "%s%d", i > 0 ? ", " : "", (int)statuses[i].status);
	}
}

int reply_json(struct reply *reply, const json_t *json, struct sbx_error *err)
{
	reply->media_type = MEDIA_JSON;
	return json_append_line(&reply->body, json, err);
}

static json_t *error_to_json(enum http_status status, const char *message)
{
	return json_pack("{s:{s:s, s:o}}", "error", "code", code_of(status), "message",
			 json_text(message));
}

void reply_error(struct reply *reply, enum http_status status, const char *message)
{
	_cleanup_json_ json_t *json = error_to_json(status, message);

	buffer_clear(&reply->body);
	reply->status = status;
	/* Without memory for a body, the status alone must do. */
	(void)reply_json(reply, json, NULL);
}

static enum http_status status_of(const struct sbx_error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(statuses); i++)
		for (const int *code = statuses[i].errnos; *code != 0; code++)
			if (*code == -err->code)
				return statuses[i].status;
	return HTTP_STATUS_INTERNAL;
}

void reply_failure(struct reply *reply, const struct sbx_error *err)
{
	reply_error(reply, status_of(err), sbx_error_message(err));
}

json_t *failure_to_json(const struct sbx_error *err)
{
	return error_to_json(status_of(err), sbx_error_message(err));
}

int sse_append(struct buffer *out, const char *name, const char *json)
{
	return buffer_printf(out, "event: %s\ndata: %s\n\n", name, json);
}

int sse_append_text(struct buffer *out, const char *name, struct buffer *held, const void *data,
		    size_t size)
{
	if (size > 0 && buffer_append(held, data, size) < 0)
		return -ENOMEM;

	size_t tail = size > 0 ? utf8_unfinished_tail(held->data, held->size) : 0;
	size_t whole = held->size - tail;
	if (whole == 0)
		return 0;

	_cleanup_json_ json_t *json =
		json_pack("{s:o}", "text", json_text_sized(held->data, whole));
	_cleanup_free_ char *text = NULL;
	int r = json_to_text(json, &text, NULL);
	if (r < 0)
		return r;

	buffer_consume(held, whole);
	return sse_append(out, name, text);
}
