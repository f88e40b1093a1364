/*
 * libmicrohttpd finds a body's end by the first header that it knows, and passes over the rest. A
 * body could then be taken for empty, and its bytes for the next request. So any doubt is refused.
 */
#include "tools/http/head.h"

#include <string.h>
#include <strings.h>

#include "tools/service/fields.h"

int refuse_large_body(struct sbx_error *err)
{
	return error_set(err, -E2BIG, "the request's body is over %d MiB; send less at a time",
			 REQUEST_MAX_BYTES >> 20);
}

struct header_check {
	bool streams_body;
	unsigned length_count; /* of the headers that say where the body ends */
	struct sbx_error *err;
	int result;
};

/*
 * libmicrohttpd 0.9 joins the second line of a folded header to the header's name, which hides the
 * header from every check. The only trace is that the longer name has moved behind its value.
 */
static bool is_folded(const char *name, const char *value)
{
	return (uintptr_t)name > (uintptr_t)value;
}

static enum MHD_Result check_header(void *userdata, enum MHD_ValueKind kind, const char *name,
				    const char *value)
{
	struct header_check *check = userdata;
	bool is_transfer = strcasecmp(name, "Transfer-Encoding") == 0;
	bool is_length = strcasecmp(name, "Content-Length") == 0;

	(void)kind;
	if (strpbrk(name, " \t"))
		check->result = error_set(check->err, -EINVAL,
					  "the header name '%.64s' holds white space", name);
	else if (is_folded(name, value))
		check->result =
			error_set(check->err, -EINVAL, "a header is folded; send each on one line");
	else if ((is_transfer && strcasecmp(value, "chunked") != 0) ||
		 (!check->streams_body && strcasecmp(name, "Content-Encoding") == 0 &&
		  strcasecmp(value, "identity") != 0) ||
		 strcasecmp(name, "Content-Range") == 0)
		check->result = error_set(
			check->err, -EINVAL,
			"'%s: %.64s' is not supported; send the plain, whole body", name, value);
	else if ((is_transfer || is_length) && ++check->length_count > 1)
		check->result =
			error_set(check->err, -EINVAL,
				  "the body's length is given twice; send one Content-Length or "
				  "Transfer-Encoding");
	else if (is_length && !check->streams_body && strtoull(value, NULL, 10) > REQUEST_MAX_BYTES)
		check->result = refuse_large_body(check->err);
	return check->result < 0 ? MHD_NO : MHD_YES;
}

int head_check(struct MHD_Connection *connection, bool streams_body, struct sbx_error *err)
{
	const union MHD_ConnectionInfo *head =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE);
	struct header_check check = { .streams_body = streams_body, .err = err };

	if (head && head->header_size > HEAD_MAX_BYTES)
		return error_set(err, -EINVAL, "the request's head is over %d KiB; shorten it",
				 HEAD_MAX_BYTES >> 10);
	MHD_get_connection_values(connection, MHD_HEADER_KIND, check_header, &check);
	return check.result;
}
