/* What runs in a request's worker: the calls that http.h gives an answer. */
#include <string.h>

#include "tools/http/server.h"

enum {
	MAX_RESERVED_BYTES = 32 * REQUEST_MAX_BYTES,
};

int http_reserve(struct http_request *request, size_t bytes, struct sbx_error *err)
{
	struct request_state *state = (struct request_state *)request;

	if (atomic_fetch_add(&state->server->reserved_bytes, bytes) + bytes > MAX_RESERVED_BYTES) {
		state->server->reserved_bytes -= bytes;
		return error_set(err, -EAGAIN,
				 "the requests under way hold %d MiB; try again shortly",
				 MAX_RESERVED_BYTES >> 20);
	}
	state->reserved_bytes += bytes;
	return 0;
}

int http_read_json(struct http_request *request, json_t **ret, struct sbx_error *err)
{
	struct buffer *body = &request->body;

	int r = http_reserve(request, fields_parsed_bytes(body->data, body->size) - body->size,
			     err);
	if (r >= 0)
		r = fields_parse(body->data, body->size, ret, err);
	buffer_clear(body);
	return r;
}

static int refuse_cancelled(struct sbx_error *err)
{
	return error_set(err, -ECANCELED, "the client has left, or the server is shutting down");
}

int http_wait(struct http_request *request, int fd, short events, int timeout_ms,
	      struct sbx_error *err)
{
	const struct request_state *state = (struct request_state *)request;
	struct pollfd fds[] = { { fd, events, 0 },
				{ state->to_connection, POLLIN, 0 },
				shutdown_poll(state->server) };

	while (poll(fds, ARRAY_SIZE(fds), timeout_ms) < 0)
		if (errno != EINTR)
			return error_errno(err, negative_errno(), "cannot wait");
	return fds[1].revents || fds[2].revents ? refuse_cancelled(err) : fds[0].revents != 0;
}

ssize_t http_read(struct http_request *request, void *data, size_t size, struct sbx_error *err)
{
	const struct request_state *state = (struct request_state *)request;

	int r = http_wait(request, state->body_in, POLLIN, -1, err);
	if (r < 0)
		return r;

	ssize_t got = read(state->body_in, data, size);
	return got > 0 || (got == 0 && state->body_is_whole) ? got : refuse_cancelled(err);
}

int http_write_to(struct http_request *request, int fd, const void *data, size_t size,
		  struct sbx_error *err)
{
	for (size_t sent = 0; sent < size;) {
		int r = http_wait(request, fd, POLLOUT, -1, err);
		if (r < 0)
			return r;

		ssize_t written = write(fd, (const char *)data + sent, size - sent);
		if (written < 0 && errno != EAGAIN && errno != EINTR)
			return error_errno(err, negative_errno(), "cannot write");
		sent += written > 0 ? (size_t)written : 0;
	}
	return 0;
}

void http_mark_lasting(struct http_request *request)
{
	struct request_state *state = (struct request_state *)request;

	state->server->worker_count -= !state->is_lasting;
	state->is_lasting = true;
}

void http_count(const struct http_request *request, struct http_counts *out)
{
	const struct http_server *server = ((const struct request_state *)request)->server;

	out->open = server->request_count;
	out->workers = server->worker_count;
	for (size_t status = 0; status < HTTP_STATUS_COUNT; status++)
		out->ended[status] = server->ended_counts[status];
}

struct MHD_Connection *http_connection(const struct http_request *request)
{
	return ((const struct request_state *)request)->connection;
}

size_t send_on(const struct http_server *server, int fd, const char *data, size_t size)
{
	size_t sent = 0;

	while (sent < size && wait_until_ready(server, fd, POLLOUT, -1)) {
		ssize_t written = write(fd, data + sent, size - sent);

		if (written < 0 && errno != EAGAIN && errno != EINTR)
			break;
		sent += written > 0 ? (size_t)written : 0;
	}
	return sent;
}

int http_flush(struct http_request *request)
{
	struct request_state *state = (struct request_state *)request;
	struct buffer *body = &request->reply.body;

	if (!state->stream) {
		state->stream_status = request->reply.status;
		state->stream = response_add_headers(
			MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, PIECE_BYTES,
							  read_stream, state, NULL),
			&request->reply);
		if (!state->stream)
			return -ENOMEM;
		if (write(state->to_connection, "", 1) != 1)
			return -EPIPE;
	}

	/* What was not sent stays, so that later output never follows half an event. */
	buffer_consume(body, send_on(state->server, state->to_connection, body->data, body->size));
	return body->size > 0 ? -EPIPE : 0;
}

void *worker_run(void *userdata)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	struct request_state *state = userdata;
	struct http_request *request = &state->request;

	if (request->answer(request, &err) < 0)
		request_fail(state, &err);
	closep(&state->body_in);
	closep(&state->to_connection);
	state->server->worker_count -= !state->is_lasting;
	return NULL;
}
