/*
 * libevent answers an oversized or malformed request with a page of HTML, and before 2.2 has no
 * hook for that. So we watch each connection's output: a page that we did not put there is taken
 * out again before a byte of it is sent.
 */
#include "tools/serve/stock_errors.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <fcntl.h>
#include <string.h>

#include "common/clock.h"
#include "tools/serve/reply.h"
#include "tools/service/fields.h"

enum {
	LINGER_MS = 5000,
	DISCARD_BYTES = 64 << 10,
};

/* The rest of a refused request, being read and dropped. */
struct remainder {
	struct event_base *base;
	uint64_t deadline_ms;
};

static void discard_input(evutil_socket_t fd, short what, void *userdata)
{
	const struct timeval patience = { LINGER_MS / 1000, 0 };
	struct remainder *rest = userdata;
	char discarded[DISCARD_BYTES];

	if (what & EV_READ) {
		ssize_t size = read(fd, discarded, sizeof(discarded));

		if ((size > 0 || (size < 0 && errno == EAGAIN)) &&
		    monotonic_ms() < rest->deadline_ms &&
		    event_base_once(rest->base, fd, EV_READ, discard_input, rest, &patience) == 0)
			return;
	}
	close(fd);
	free(rest);
}

/* Many clients read nothing until they have sent all, and would see only a broken pipe. */
static void linger_on(struct bufferevent *connection)
{
	struct remainder *rest = malloc(sizeof(*rest));
	int fd = rest ? fcntl(bufferevent_getfd(connection), F_DUPFD_CLOEXEC, 0) : -1;

	if (fd < 0) {
		free(rest);
		return;
	}
	*rest = (struct remainder){ bufferevent_get_base(connection), monotonic_ms() + LINGER_MS };
	discard_input(fd, EV_READ, rest);
}

static bool holds(struct evbuffer *output, const char *text)
{
	return evbuffer_search(output, text, strlen(text), NULL).pos >= 0;
}

static void make_reply(struct evbuffer *page, struct reply *reply)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;

	if (holds(page, "<TITLE>413 "))
		error_set(&err, -E2BIG, "the request's body is over %d MiB; send less at a time",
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
	linger_on(connection);
}

static struct bufferevent *new_connection(struct event_base *base, void *userdata)
{
	struct bufferevent *connection = bufferevent_socket_new(base, -1, 0);

	(void)userdata;
	if (connection)
		evbuffer_add_cb(bufferevent_get_output(connection), on_output, connection);
	return connection;
}

void stock_errors_replace(struct evhttp *http)
{
	evhttp_set_bevcb(http, new_connection, NULL);
}

void stock_errors_pause(struct bufferevent *connection)
{
	evbuffer_remove_cb(bufferevent_get_output(connection), on_output, connection);
}

void stock_errors_resume(struct bufferevent *connection)
{
	evbuffer_add_cb(bufferevent_get_output(connection), on_output, connection);
}
