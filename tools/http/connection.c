/* What runs in a connection's thread: reading a request, and passing its worker's reply on. */
#include <fcntl.h>
#include <strings.h>

#include "common/clock.h"
#include "common/platform.h"
#include "common/text.h"
#include "tools/http/head.h"
#include "tools/http/server.h"

enum {
	MAX_WORKERS = 256,
	DISCARD_MS = 5000, /* for the rest of a body that was refused */
	HANG_UP_INTERVAL_MS = 250,
};

static int client_fd(const struct request_state *state)
{
	return MHD_get_connection_info(state->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
		->connect_fd;
}

struct MHD_Response *response_add_headers(struct MHD_Response *response, const struct reply *reply)
{
	const struct strv *more = &reply->headers;
	bool added = response && !more->failed &&
		     MHD_add_response_header(response, "Content-Type",
					     reply->media_type ? reply->media_type : MEDIA_JSON) &&
		     MHD_add_response_header(response, "Cache-Control", "no-store") &&
		     MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");

	for (size_t i = 0; added && i < more->count; i += 2)
		added = MHD_add_response_header(response, more->items[i], more->items[i + 1]);
	if (response && !added)
		MHD_destroy_response(response);
	return added ? response : NULL;
}

static void release_body(struct request_state *state)
{
	buffer_clear(&state->request.body);
	state->server->reserved_bytes -= state->reserved_bytes;
	state->reserved_bytes = 0;
}

void request_fail(struct request_state *state, const struct sbx_error *err)
{
	if (state->request.fail(&state->request, err) && err->code != -EPIPE)
		console_error(state->server->service->console, err);
}

static int open_channel(int (*open_ends)(int[2]), int *reader, int *writer)
{
	int fds[2];

	int r = open_ends(fds);
	if (r < 0)
		return r;
	*reader = fds[0];
	*writer = fds[1];
	return fcntl(*writer, F_SETFL, O_NONBLOCK) < 0 ? negative_errno() : 0;
}

static int start_worker(struct request_state *state, struct sbx_error *err)
{
	int r = open_channel(open_socket_pair, &state->from_worker, &state->to_connection);
	if (r >= 0 && state->request.streams_body)
		r = open_channel(open_pipe, &state->body_in, &state->body_out);
	if (r < 0)
		return error_errno(err, r, "cannot open a pipe");

	if (state->server->worker_count++ >= MAX_WORKERS)
		r = error_set(err, -EAGAIN, "%d requests are under way; try again shortly",
			      MAX_WORKERS);
	else if (is_shutting_down(state->server))
		r = error_set(err, -ECANCELED, "the server is shutting down");
	else if ((r = -pthread_create(&state->worker, NULL, worker_run, state)) < 0)
		r = error_errno(err, r, "cannot start a thread");

	state->has_worker = r >= 0;
	if (r < 0)
		state->server->worker_count--;
	return r;
}

static void join_worker(struct request_state *state)
{
	if (state->has_worker)
		pthread_join(state->worker, NULL);
	state->has_worker = false;
}

/* On TCP, a client that has only stopped sending cannot be told from one that has left. */
static bool has_hung_up(const struct pollfd *client)
{
	struct sockaddr_storage address = { 0 };
	socklen_t size = sizeof(address);
	char byte;

	if (client->revents & (POLLHUP | POLLERR))
		return true;
	return getsockname(client->fd, (struct sockaddr *)&address, &size) == 0 &&
	       address.ss_family != AF_UNIX && recv(client->fd, &byte, 1, MSG_PEEK) == 0;
}

/* Waits for the worker's next bytes or its end. Cancels the request if nobody wants its answer. */
static void wait_for_worker(struct request_state *state)
{
	struct pollfd fds[] = { { state->from_worker, POLLIN, 0 },
				shutdown_poll(state->server),
				{ client_fd(state), POLLIN, 0 } };
	nfds_t count = ARRAY_SIZE(fds);

	while (!fds[0].revents) {
		if (poll(fds, count, -1) <= 0 || count == 1)
			continue;
		if (fds[1].revents || (fds[2].revents && has_hung_up(&fds[2]))) {
			cancellation_request(&state->request.cancellation);
			shutdown(state->from_worker, SHUT_WR);
			count = 1;
		} else if (fds[2].revents) {
			/* A next request or the input's end stays readable; do not spin. */
			poll(fds, 2, HANG_UP_INTERVAL_MS);
		}
	}
}

static ssize_t read_from_worker(struct request_state *state, char *data, size_t size)
{
	/* The time that the worker takes must not count as the client's. */
	MHD_set_connection_option(state->connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
	state->server->waiting_count++;
	wait_for_worker(state);
	state->server->waiting_count--;
	MHD_set_connection_option(state->connection, MHD_CONNECTION_OPTION_TIMEOUT,
				  (unsigned)CLIENT_TIMEOUT_S);
	return read(state->from_worker, data, size);
}

ssize_t read_stream(void *userdata, uint64_t position, char *data, size_t size)
{
	struct request_state *state = userdata;
	const struct reply *reply = &state->request.reply;

	(void)position;
	ssize_t got = read_from_worker(state, data, size);
	if (got != 0)
		return got > 0 ? got : MHD_CONTENT_READER_END_WITH_ERROR;

	join_worker(state);
	if (reply->status != state->stream_status)
		return MHD_CONTENT_READER_END_WITH_ERROR;

	size_t left = reply->body.size - state->tail_sent;
	if (left == 0)
		return MHD_CONTENT_READER_END_OF_STREAM;
	size = size < left ? size : left;
	memcpy(data, reply->body.data + state->tail_sent, size);
	state->tail_sent += size;
	return (ssize_t)size;
}

/* The body is not copied: it lasts until on_request_end(). */
static enum MHD_Result send_whole(struct request_state *state)
{
	const struct reply *reply = &state->request.reply;
	struct MHD_Response *response = response_add_headers(
		MHD_create_response_from_buffer(reply->body.size, reply->body.data,
						MHD_RESPMEM_PERSISTENT),
		reply);

	if (!response)
		return MHD_NO;

	enum MHD_Result result = MHD_queue_response(state->connection, reply->status, response);
	MHD_destroy_response(response);
	return result;
}

static enum MHD_Result on_body_end(struct request_state *state)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	char head_is_ready;

	state->body_is_whole = true;
	closep(&state->body_out);
	if (!state->request.streams_body && start_worker(state, &err) < 0) {
		request_fail(state, &err);
		return send_whole(state);
	}

	ssize_t got = read_from_worker(state, &head_is_ready, 1);
	if (got != 0)
		return got > 0 ? MHD_queue_response(state->connection, state->stream_status,
						    state->stream)
			       : MHD_NO;
	join_worker(state);
	return send_whole(state);
}

/* libmicrohttpd takes no reply in the middle of a body, so a refusal waits for the body's end. */
static enum MHD_Result on_body(struct request_state *state, const char *data, size_t size)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	struct buffer *body = &state->request.body;

	if (state->discard_until_ms)
		return monotonic_ms() < state->discard_until_ms ? MHD_YES : MHD_NO;
	if (state->request.streams_body) {
		if (send_on(state->server, state->body_out, data, size) == size)
			return MHD_YES;
		/* The worker has failed, and its reply says why. */
		closep(&state->body_out);
		join_worker(state);
		state->discard_until_ms = monotonic_ms() + DISCARD_MS;
		return MHD_YES;
	}

	int r = size > REQUEST_MAX_BYTES - body->size ? refuse_large_body(&err)
						      : http_reserve(&state->request, size, &err);
	if (r >= 0 && buffer_append(body, data, size) < 0)
		r = error_oom(&err);
	if (r >= 0)
		return MHD_YES;

	release_body(state);
	request_fail(state, &err);
	state->discard_until_ms = monotonic_ms() + DISCARD_MS;
	return MHD_YES;
}

const char *http_header(const struct http_request *request, const char *name)
{
	for (size_t i = 0; i + 1 < request->headers.count; i += 2)
		if (strcasecmp(request->headers.items[i], name) == 0)
			return request->headers.items[i + 1];
	return NULL;
}

/* A worker reads the copy, while libmicrohttpd may still be adding trailers to its own list. */
static enum MHD_Result copy_header(void *headers, enum MHD_ValueKind kind, const char *name,
				   const char *value)
{
	(void)kind;
	return strv_add_all(headers, name, value ? value : "") < 0 ? MHD_NO : MHD_YES;
}

/*
 * libmicrohttpd 0.9 ends the target at a raw NUL, so that it would name another file. The only
 * trace is that the @version, which it leaves in the same line, does not follow at once.
 */
static int check_head(const struct request_state *state, const char *version, struct sbx_error *err)
{
	if (state->target_end + 1 != (uintptr_t)version)
		return error_set(err, -EINVAL, "the URL holds a NUL byte, which no name can");
	return head_check(state->connection, state->request.streams_body, err);
}

/* A reply that is queued now also closes the connection, with the body unread. */
static enum MHD_Result on_head(struct request_state *state, const char *method, const char *version)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	struct http_request *request = &state->request;
	char *mark = strchr(state->target, '?');

	if (mark)
		*mark = '\0';

	const char *scheme_end = state->target[0] == '/' ? NULL : strstr(state->target, "://");
	const char *authority = text_after(scheme_end ? scheme_end : "", "://");
	request->method = method;
	request->path = authority ? authority + strcspn(authority, "/") : state->target;
	request->query = mark ? mark + 1 : "";

	MHD_get_connection_values(state->connection, MHD_HEADER_KIND, copy_header,
				  &request->headers);
	if (request->headers.failed)
		return MHD_NO;

	state->server->admit(request, state->server->userdata);
	if (request->answer && check_head(state, version, &err) >= 0 &&
	    (!request->streams_body || start_worker(state, &err) >= 0))
		return MHD_YES;
	if (request->answer)
		request_fail(state, &err);
	state->discard_until_ms = monotonic_ms() + DISCARD_MS;
	return send_whole(state);
}

enum MHD_Result on_request(void *server, struct MHD_Connection *connection, const char *url,
			   const char *method, const char *version, const char *data, size_t *size,
			   void **context)
{
	struct request_state *state = *context;
	size_t piece_size = *size;

	(void)server, (void)connection, (void)url;
	*size = 0;
	if (!state)
		return MHD_NO;
	if (!state->request.method)
		return on_head(state, method, version);
	if (piece_size > 0)
		return on_body(state, data, piece_size);
	if (!state->discard_until_ms)
		return on_body_end(state);
	state->discard_until_ms = 0;
	return send_whole(state);
}

static bool fail_plainly(struct http_request *request, const struct sbx_error *err)
{
	reply_failure(&request->reply, err);
	return request->reply.status == HTTP_STATUS_INTERNAL;
}

void *on_request_line(void *userdata, const char *target, struct MHD_Connection *connection)
{
	struct http_server *server = userdata;
	struct request_state *state = malloc(sizeof(*state));
	_cleanup_free_ char *copy = strdup(target ? target : "");

	if (!state || !copy) {
		free(state);
		return NULL;
	}
	*state = (struct request_state){
		.request = { .service = server->service,
			     .fail = fail_plainly,
			     .reply.status = HTTP_STATUS_OK,
			     .cancellation.mutex = PTHREAD_MUTEX_INITIALIZER },
		.server = server,
		.connection = connection,
		.target = TAKE_PTR(copy),
		.target_end = target ? (uintptr_t)(target + strlen(target)) : 0,
		.from_worker = -1,
		.to_connection = -1,
		.body_in = -1,
		.body_out = -1,
	};
	server->request_count++;
	return state;
}

/* Many clients read nothing until they have sent all. Closing on them would lose the refusal. */
static void discard_input(const struct request_state *state)
{
	char discarded[PIECE_BYTES];
	int fd = client_fd(state);
	uint64_t now;

	/* A client that reads up to the connection's end must not wait for this. */
	if (state->discard_until_ms)
		shutdown(fd, SHUT_WR);
	while ((now = monotonic_ms()) < state->discard_until_ms &&
	       wait_until_ready(state->server, fd, POLLIN, (int)(state->discard_until_ms - now)) &&
	       read(fd, discarded, sizeof(discarded)) > 0)
		continue;
}

void on_request_end(void *userdata, struct MHD_Connection *connection, void **context,
		    enum MHD_RequestTerminationCode why)
{
	struct request_state *state = TAKE_PTR(*context);
	struct http_server *server = userdata;

	(void)connection, (void)why;
	if (!state)
		return;

	cancellation_request(&state->request.cancellation);
	closep(&state->from_worker);
	join_worker(state);
	closep(&state->to_connection);
	closep(&state->body_in);
	closep(&state->body_out);
	if (state->request.method)
		server->ended_counts[state->stream ? state->stream_status
						   : state->request.reply.status]++;
	discard_input(state);

	if (state->stream)
		MHD_destroy_response(state->stream);
	release_body(state);
	buffer_clear(&state->request.reply.body);
	strv_clear(&state->request.reply.headers);
	strv_clear(&state->request.headers);
	free(state->target);
	free(state);
	server->request_count--;
}
