/*
 * libmicrohttpd gives each connection a thread, and calls on_request() in it: once with the
 * headers, once for each piece of the body, and once at the body's end.
 *
 * An answer blocks in library calls, so it runs in a second thread, the worker. Meanwhile the
 * connection's thread waits on a socket from the worker, and watches for a hang-up or a shutdown,
 * either of which cancels the request. If the socket closes without a byte, the reply is whole. A
 * worker that streams writes one byte to say that the head is ready, and then the body. So a client
 * that does not read stops the worker, and through it the command, instead of filling our memory.
 * Nothing is ever sent the other way: the worker's end becomes readable when it is cancelled.
 */
#include "tools/http/http.h"

#include <fcntl.h>
#include <microhttpd.h>
#include <poll.h>
#include <strings.h>
#include <sys/resource.h>

#include "common/clock.h"
#include "common/platform.h"
#include "common/text.h"
#include "tools/http/head.h"

enum {
	MAX_CONNECTIONS = 2048,
	MAX_WORKERS = 256,
	MAX_RESERVED_BYTES = 32 * REQUEST_MAX_BYTES,
	/* Each connection may have a worker, a sandbox and a command's streams. */
	WANTED_DESCRIPTORS = 16 * MAX_CONNECTIONS,
	/* libmicrohttpd needs room for an entry for each header and each parameter of the query. */
	CONNECTION_MEMORY_BYTES = 16 * HEAD_MAX_BYTES,
	PIECE_BYTES = 64 << 10,
	CLIENT_TIMEOUT_S = 60, /* for a client that neither sends its request nor takes its reply */
	DISCARD_MS = 5000,     /* for the rest of a body that was refused */
	HANG_UP_INTERVAL_MS = 250,
	ACCEPT_PAUSE_MS = 100,
	LAST_REPLIES_MS = 1000, /* at a shutdown, for clients to take what is ready */
	SHUTDOWN_INTERVAL_MS = 5,
};

struct http_server {
	struct service *service;
	http_admit_fn *admit;
	void *userdata;
	atomic_size_t reserved_bytes;
	atomic_uint worker_count;
	atomic_uint request_count;
	atomic_uint waiting_count; /* of the requests that wait for their worker */
	_Atomic uint64_t ended_counts[HTTP_STATUS_COUNT];
};

/* A request, with what only this file needs. */
struct request_state {
	struct http_request request; /* first, so that a request leads to its state */
	struct http_server *server;
	struct MHD_Connection *connection;
	char *target;
	uintptr_t target_end; /* where its first NUL is, in libmicrohttpd's own copy */
	size_t reserved_bytes;
	uint64_t discard_until_ms; /* not 0: the request was refused before its body's end */

	pthread_t worker;
	bool has_worker; /* that is still to be joined */
	bool is_lasting;
	int from_worker, to_connection; /* a pair of sockets */
	int body_in, body_out;		/* the pipe of a streamed body */
	atomic_bool body_is_whole;
	/* From the first flush: the head, and its status. */
	struct MHD_Response *stream;
	enum http_status stream_status;
	size_t tail_sent; /* of the body that the worker did not flush */
};

static int client_fd(const struct request_state *state)
{
	return MHD_get_connection_info(state->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
		->connect_fd;
}

/* Nobody reads the signal, so its descriptor stays readable for every thread. */
static struct pollfd shutdown_poll(const struct http_server *server)
{
	return (struct pollfd){ server->service->signal_fd, POLLIN, 0 };
}

/* Waits for @events on @fd. False at a shutdown, unless @fd is ready too, and after @timeout_ms. */
static bool wait_until_ready(const struct http_server *server, int fd, short events, int timeout_ms)
{
	struct pollfd fds[] = { { fd, events, 0 }, shutdown_poll(server) };

	while (poll(fds, ARRAY_SIZE(fds), timeout_ms) < 0 && errno == EINTR)
		continue;
	return fds[0].revents != 0;
}

static bool is_shutting_down(const struct http_server *server)
{
	return wait_until_ready(server, server->service->signal_fd, POLLIN, 0);
}

/* Takes @response. NULL without memory. */
static struct MHD_Response *add_headers(struct MHD_Response *response, const struct reply *reply)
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

static void release_body(struct request_state *state)
{
	buffer_clear(&state->request.body);
	state->server->reserved_bytes -= state->reserved_bytes;
	state->reserved_bytes = 0;
}

static void fail(struct request_state *state, const struct sbx_error *err)
{
	if (state->request.fail(&state->request, err) && err->code != -EPIPE)
		console_error(state->server->service->console, err);
}

/* In the worker */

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

/* Writes to the non-blocking @fd until its reader leaves or the server stops. Returns how much. */
static size_t send_on(const struct http_server *server, int fd, const char *data, size_t size)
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

static ssize_t read_stream(void *userdata, uint64_t position, char *data, size_t size);

int http_flush(struct http_request *request)
{
	struct request_state *state = (struct request_state *)request;
	struct buffer *body = &request->reply.body;

	if (!state->stream) {
		state->stream_status = request->reply.status;
		state->stream =
			add_headers(MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, PIECE_BYTES,
								      read_stream, state, NULL),
				    &request->reply);
		if (!state->stream)
			return -ENOMEM;
		if (write(state->to_connection, "", 1) != 1)
			return -EPIPE;
	}

	size_t sent = send_on(state->server, state->to_connection, body->data, body->size);
	/* What was not sent stays, so that anything appended later does not follow half an event.
	 */
	if (sent > 0) {
		memmove(body->data, body->data + sent, body->size - sent);
		buffer_truncate(body, body->size - sent);
	}
	return body->size > 0 ? -EPIPE : 0;
}

static void *run_worker(void *userdata)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	struct request_state *state = userdata;
	struct http_request *request = &state->request;

	if (request->answer(request, &err) < 0)
		fail(state, &err);
	closep(&state->body_in);
	closep(&state->to_connection);
	state->server->worker_count -= !state->is_lasting;
	return NULL;
}

/* In the connection's thread */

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
	else if ((r = -pthread_create(&state->worker, NULL, run_worker, state)) < 0)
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
			/* A next request, or the input's end, keeps the socket readable. Do not
			 * spin. */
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

static ssize_t read_stream(void *userdata, uint64_t position, char *data, size_t size)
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
	struct MHD_Response *response =
		add_headers(MHD_create_response_from_buffer(reply->body.size, reply->body.data,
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
		fail(state, &err);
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
	fail(state, &err);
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
		fail(state, &err);
	state->discard_until_ms = monotonic_ms() + DISCARD_MS;
	return send_whole(state);
}

static enum MHD_Result on_request(void *server, struct MHD_Connection *connection, const char *url,
				  const char *method, const char *version, const char *data,
				  size_t *size, void **context)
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

/* Only here does libmicrohttpd show the target as it was sent. NULL without memory. */
static void *on_request_line(void *userdata, const char *target, struct MHD_Connection *connection)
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

static void on_request_end(void *userdata, struct MHD_Connection *connection, void **context,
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

/* In the main thread */

/* libmicrohttpd closes a connection past MAX_CONNECTIONS. */
static void accept_until_shutdown(struct http_server *server, struct MHD_Daemon *daemon,
				  int listener)
{
	while (wait_until_ready(server, listener, POLLIN, -1) && !is_shutting_down(server)) {
		struct sockaddr_storage address = { 0 };
		socklen_t size = sizeof(address);
		int fd = accept_socket(listener);

		if (fd >= 0 && getpeername(fd, (struct sockaddr *)&address, &size) == 0)
			MHD_add_connection(daemon, fd, (struct sockaddr *)&address, size);
		else if (fd >= 0)
			close(fd);
		else if (fd != -EAGAIN) /* Out of descriptors, trying again at once would spin. */
			sleep_ms(ACCEPT_PAUSE_MS);
	}
}

/* Stopping the daemon cuts every connection. Workers may take their time first, but clients not. */
static void wait_for_last_replies(const struct http_server *server)
{
	uint64_t deadline_ms = monotonic_ms() + LAST_REPLIES_MS;

	while (server->request_count > 0 && monotonic_ms() < deadline_ms) {
		sleep_ms(SHUTDOWN_INTERVAL_MS);
		if (server->waiting_count > 0)
			deadline_ms = monotonic_ms() + LAST_REPLIES_MS;
	}
}

/* Commands inherit the limit, so it goes no higher than the stated number of requests needs. */
static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur >= WANTED_DESCRIPTORS)
		return;
	limit.rlim_cur = limit.rlim_max < WANTED_DESCRIPTORS ? limit.rlim_max : WANTED_DESCRIPTORS;
	(void)setrlimit(RLIMIT_NOFILE, &limit);
}

int http_serve(struct service *service, struct listener *listener, http_admit_fn *admit,
	       void *userdata, struct sbx_error *err)
{
	struct http_server server = { .service = service, .admit = admit, .userdata = userdata };
	/* clang-format off */
	struct MHD_Daemon *daemon = MHD_start_daemon(
		MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
			MHD_USE_NO_LISTEN_SOCKET,
		0, NULL, NULL, on_request, &server,
		MHD_OPTION_URI_LOG_CALLBACK, on_request_line, &server,
		MHD_OPTION_NOTIFY_COMPLETED, on_request_end, &server,
		MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY_BYTES,
		MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)CLIENT_TIMEOUT_S,
		MHD_OPTION_END);
	/* clang-format on */

	if (!daemon)
		return error_errno(err, negative_errno(), "cannot start the HTTP server");
	raise_descriptor_limit();
	accept_until_shutdown(&server, daemon, listener->fd);
	listener_stop(listener);
	wait_for_last_replies(&server);
	MHD_stop_daemon(daemon);
	return 0;
}
