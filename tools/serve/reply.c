/* Bodies, and the one place where an errno becomes a status. */
#include "tools/serve/reply.h"

#include <string.h>

static const struct status_row {
	enum http_status status;
	const char *reason;
	const char *code; /* of the error object */
	int errnos[8];
} statuses[] = {
	{ HTTP_STATUS_INTERNAL, "Internal Server Error", "internal", { 0 } },
	{ HTTP_STATUS_OK, "OK", NULL, { 0 } },
	{ HTTP_STATUS_CREATED, "Created", NULL, { 0 } },
	{ HTTP_STATUS_BAD_REQUEST,
	  "Bad Request",
	  "bad_request",
	  { EINVAL, EISDIR, ENOTDIR, ELOOP, ENAMETOOLONG, ENXIO, ERANGE } },
	{ HTTP_STATUS_UNAUTHORIZED, "Unauthorized", "unauthorized", { 0 } },
	{ HTTP_STATUS_FORBIDDEN, "Forbidden", "forbidden", { EPERM, EXDEV, EACCES, EROFS } },
	{ HTTP_STATUS_NOT_FOUND, "Not Found", "not_found", { ENOENT } },
	{ HTTP_STATUS_BAD_METHOD, "Method Not Allowed", "method_not_allowed", { 0 } },
	{ HTTP_STATUS_CONFLICT, "Conflict", "conflict", { EBUSY, EEXIST, ESTALE, ENOTEMPTY } },
	{ HTTP_STATUS_TOO_LARGE, "Content Too Large", "too_large", { E2BIG, EFBIG } },
	{ HTTP_STATUS_TOO_MANY, "Too Many Requests", "too_many", { EAGAIN } },
	{ HTTP_STATUS_UNAVAILABLE,
	  "Service Unavailable",
	  "unavailable",
	  { ECANCELED, EMFILE, ENFILE } },
	{ HTTP_STATUS_NO_SPACE, "Insufficient Storage", "no_space", { ENOSPC, EDQUOT } },
};

static const struct status_row *status_row(enum http_status status)
{
	for (size_t i = 0; i < ARRAY_SIZE(statuses); i++)
		if (statuses[i].status == status)
			return &statuses[i];
	return &statuses[0];
}

const char *http_status_reason(enum http_status status)
{
	return status_row(status)->reason;
}

int reply_report(struct reply *reply, char *report, struct sbx_error *err)
{
	reply->media_type = MEDIA_JSON;
	buffer_append_string(&reply->body, report);
	free(report);
	return buffer_append_string(&reply->body, "\n") < 0 ? error_oom(err) : 0;
}

int reply_json(struct reply *reply, json_t *json, struct sbx_error *err)
{
	char *text;
	int r = json_to_text(json, &text, err);

	json_decref(json);
	return r < 0 ? r : reply_report(reply, text, err);
}

json_t *report_to_json(char *report)
{
	json_t *json = json_loads(report, JSON_ALLOW_NUL, NULL);

	free(report);
	return json;
}

static json_t *error_to_json(enum http_status status, const char *message)
{
	return json_pack("{s:{s:s, s:o}}", "error", "code", status_row(status)->code, "message",
			 json_text(message));
}

void reply_error(struct reply *reply, enum http_status status, const char *message)
{
	buffer_clear(&reply->body);
	*reply = (struct reply){ .status = status };
	/* Without memory for a body, the status alone must do. */
	(void)reply_json(reply, error_to_json(status, message), NULL);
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
