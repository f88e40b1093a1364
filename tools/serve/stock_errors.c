/*
 * libevent answers an oversized or malformed request with a page of HTML, and before 2.2 has no
 * hook for that. So we watch each connection's output: a page that we did not put there is taken
 * out again before a byte of it is sent.
 */
#include "tools/serve/stock_errors.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <string.h>

#include "tools/serve/intake.h"
#include "tools/serve/reply.h"
#include "tools/service/fields.h"

static bool holds(struct evbuffer *output, const char *text)
{
	return evbuffer_search(output, text, strlen(text), NULL).pos >= 0;
}

static void make_reply(struct evbuffer *page, struct reply *reply)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;

	/* libevent has one page for both. */
	if (holds(page, "<TITLE>413 "))
		error_set(&err, -E2BIG,
			  "the request's body is over %d MiB, or its chunks are malformed",
			  REQUEST_MAX_BYTES >> 20);
	else
		error_set(&err, -EINVAL,
			  "the request is not well-formed HTTP, or its head is too long");
	reply_failure(reply, &err);
}

static void on_output(struct evbuffer *output, const struct evbuffer_cb_info *change,
		      void *userdata)
{
	struct bufferevent *connection = userdata;
	struct reply reply = { 0 };

	if (change->n_added == 0 || !holds(output, "</BODY></HTML>\n"))
		return;

	make_reply(output, &reply);
	/* A socket's output is guarded against all but its own writes. */
	evbuffer_unfreeze(output, true);
	evbuffer_drain(output, evbuffer_get_length(output));
	evbuffer_freeze(output, true);
	evbuffer_add_printf(output,
			    "HTTP/1.1 %d %s\r\nContent-Type: " MEDIA_JSON "\r\n"
			    "Content-Length: %zu\r\nConnection: close\r\n\r\n",
			    reply.status, http_status_reason(reply.status), reply.body.size);
	evbuffer_add(output, reply.body.data, reply.body.size);
	buffer_clear(&reply.body);
	intake_discard_rest(connection);
}

void stock_errors_pause(struct bufferevent *connection)
{
	evbuffer_remove_cb(bufferevent_get_output(connection), on_output, connection);
}

void stock_errors_replace(struct bufferevent *connection)
{
	evbuffer_add_cb(bufferevent_get_output(connection), on_output, connection);
}
