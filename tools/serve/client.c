/*
 * libevent does not read while a handler has the request, so it would miss a hang-up. Once a reply
 * has begun it does read, but without bound, and it ends a quiet stream at its read timeout. So we
 * keep its reading off until the reply is complete, and peek at the socket ourselves.
 */
#include "tools/serve/client.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>

#include "tools/serve/intake.h"
#include "tools/serve/stock_errors.h"

enum {
	LOOK_AGAIN_US = 250000,
};

static struct bufferevent *socket_of(const struct client *client)
{
	return evhttp_connection_get_bufferevent(client->connection);
}

static void stop_watching(struct client *client)
{
	if (client->watch)
		event_free(TAKE_PTR(client->watch));
	if (client->connection)
		evhttp_connection_set_closecb(client->connection, NULL, NULL);
}

/* libevent is freeing the connection, and with it the request unless it has cut that loose. */
static void on_closed(struct evhttp_connection *connection, void *userdata)
{
	struct client *client = userdata;

	(void)connection;
	stop_watching(client);
	if (!evhttp_request_get_connection(client->request))
		evhttp_request_free(client->request);
	client->request = NULL;
	client->connection = NULL;
	client->on_gone(client->userdata);
}

static bool is_local(int fd)
{
	struct sockaddr_storage address = { 0 };
	socklen_t size = sizeof(address);

	return getsockname(fd, (struct sockaddr *)&address, &size) == 0 &&
	       address.ss_family == AF_UNIX;
}

/* On TCP, a client that has only stopped sending cannot be told from one that has left. */
static bool has_hung_up(int fd)
{
	struct pollfd peer = { fd, POLLIN, 0 };
	char byte;

	if (poll(&peer, 1, 0) <= 0)
		return false;
	if (peer.revents & (POLLHUP | POLLERR))
		return true;
	return !is_local(fd) && recv(fd, &byte, 1, MSG_PEEK) == 0;
}

static void on_activity(evutil_socket_t unused, short what, void *userdata)
{
	const struct timeval pause = { 0, LOOK_AGAIN_US };
	struct client *client = userdata;

	(void)unused, (void)what;
	if (has_hung_up(bufferevent_getfd(socket_of(client)))) {
		evhttp_connection_free(client->connection);
		return;
	}
	/* The next request, or the end of the input, keeps the socket readable from now on. */
	event_assign(client->watch, event_get_base(client->watch), -1, 0, on_activity, client);
	event_add(client->watch, &pause);
}

static void on_complete(struct evhttp_request *request, void *socket)
{
	(void)request;
	stock_errors_replace(socket);
}

void client_open(struct client *client, struct evhttp_request *request)
{
	client->request = request;
	client->connection = evhttp_request_get_connection(request);
	evhttp_connection_set_closecb(client->connection, on_closed, client);
	stock_errors_pause(socket_of(client));
	evhttp_request_set_on_complete_cb(request, on_complete, socket_of(client));
}

int client_watch(struct client *client)
{
	struct bufferevent *socket = socket_of(client);

	client->watch = event_new(bufferevent_get_base(socket), bufferevent_getfd(socket), EV_READ,
				  on_activity, client);
	return client->watch && event_add(client->watch, NULL) == 0 ? 0 : -ENOMEM;
}

void client_add_header(struct client *client, const char *name, const char *value)
{
	evhttp_add_header(evhttp_request_get_output_headers(client->request), name, value);
}

static void close_after_reply(struct client *client)
{
	/* libevent would answer an HTTP/1.0 "keep-alive" in kind. */
	evhttp_remove_header(evhttp_request_get_input_headers(client->request), "Connection");
	client_add_header(client, "Connection", "close");
}

static void add_headers(struct client *client, const struct reply *reply)
{
	char count[16];

	client_add_header(client, "Content-Type",
			  reply->media_type ? reply->media_type : MEDIA_JSON);
	client_add_header(client, "Cache-Control", "no-store");
	client_add_header(client, "X-Content-Type-Options", "nosniff");
	if (reply->left_out > 0 && snprintf(count, sizeof(count), "%u", reply->left_out) > 0)
		client_add_header(client, "Sbx-Left-Out", count);
}

static void free_piece(const void *data, size_t size, void *owned)
{
	(void)data, (void)size;
	free(owned);
}

/* Moves the body, without a copy, to where libevent sends from. NULL without memory. */
static struct evbuffer *take_body(struct client *client, struct reply *reply)
{
	struct evbuffer *output = evhttp_request_get_output_buffer(client->request);
	struct buffer *body = &reply->body;

	/* libevent would send it even in answer to a HEAD. */
	if (body->size == 0 || evhttp_request_get_command(client->request) == EVHTTP_REQ_HEAD)
		return output;
	if (evbuffer_add_reference(output, body->data, body->size, free_piece, body->data) < 0)
		return NULL;
	*body = (struct buffer){ 0 };
	return output;
}

static void on_written(struct evhttp_connection *connection, void *userdata)
{
	struct client *client = userdata;

	(void)connection;
	client->on_drained(client->userdata);
}

void client_send(struct client *client, struct reply *reply)
{
	if (!client->connection)
		return;
	if (!client->streaming) {
		client->streaming = true;
		add_headers(client, reply);
		/* HTTP/1.0 has no chunks, so only the end of the connection can end the body. */
		close_after_reply(client);
		evhttp_send_reply_start(client->request, (int)reply->status,
					http_status_reason(reply->status));
	}

	struct evbuffer *piece = take_body(client, reply);
	if (!piece) {
		evhttp_connection_free(client->connection);
		return;
	}
	if (evbuffer_get_length(piece) > 0)
		evhttp_send_reply_chunk_with_cb(client->request, piece, on_written, client);
	else
		client->on_drained(client->userdata);
	bufferevent_disable(socket_of(client), EV_READ);
}

void client_finish(struct client *client, struct reply *reply)
{
	if (!client->connection)
		return;

	struct bufferevent *socket = socket_of(client);
	struct evbuffer *body = take_body(client, reply);

	stop_watching(client);
	if (!body || (client->streaming && reply->status >= HTTP_STATUS_BAD_REQUEST)) {
		evhttp_connection_free(client->connection);
		return;
	}

	/* Ending a reply may free the connection. */
	bufferevent_incref(socket);
	if (client->streaming) {
		evhttp_send_reply_chunk(client->request, body);
		evhttp_send_reply_end(client->request);
	} else {
		add_headers(client, reply);
		evhttp_send_reply(client->request, (int)reply->status,
				  http_status_reason(reply->status), NULL);
	}
	bufferevent_disable(socket, EV_READ);
	bufferevent_decref(socket);
}

void client_turn_away(struct client *client, struct reply *reply)
{
	close_after_reply(client);
	intake_discard_rest(socket_of(client));
	client_finish(client, reply);
}
