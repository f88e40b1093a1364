/*
 * Library calls block, so the loop makes none. It checks who is asking and what for, and starts a
 * thread for the handler. That thread touches nothing of libevent's but the event that wakes the
 * loop, which does all sending. A stream moves one piece at a time: a client that does not read
 * stops the handler, and through its pipes the command, instead of filling our memory.
 */
#include "tools/serve/exchange.h"

#include <event2/buffer.h>
#include <string.h>

#include "tools/serve/client.h"
#include "tools/serve/intake.h"
#include "tools/serve/routes.h"

enum {
	/* Commands take half the threads at most, so that status and kill are always answered. */
	MAX_COMMANDS = 128,
	MAX_EXCHANGES = 2 * MAX_COMMANDS,
	LAST_WRITES_US = 50000,
};

struct exchange {
	struct call call; /* first, so that a call leads to its exchange */
	struct server *server;
	const struct route *route;
	char *query;
	struct client client;
	struct event *wake;
	pthread_t thread;
	LIST_ENTRY(exchange) link;

	pthread_mutex_t mutex; /* guards what follows */
	pthread_cond_t changed;
	struct reply piece;
	bool offered;	/* @piece waits for the loop */
	bool under_way; /* the client has not yet taken the last piece */
	bool cancelled;
	bool done; /* the handler has returned, and call.reply is the loop's */
};

static void exchange_free(struct exchange *exchange)
{
	struct call *call = &exchange->call;

	free(call->ref);
	free(call->path);
	json_decref(call->fields);
	buffer_clear(&call->body);
	buffer_clear(&call->reply.body);
	strv_clear(&call->notices);
	cancellation_clear(&call->cancellation);
	if (exchange->wake)
		event_free(exchange->wake);
	buffer_clear(&exchange->piece.body);
	pthread_cond_destroy(&exchange->changed);
	pthread_mutex_destroy(&exchange->mutex);
	free(exchange->query);
	free(exchange);
}

/* In the handler's thread */

static int flush(struct call *call)
{
	struct exchange *exchange = (struct exchange *)call;

	pthread_mutex_lock(&exchange->mutex);
	while (exchange->under_way && !exchange->cancelled)
		pthread_cond_wait(&exchange->changed, &exchange->mutex);

	bool cancelled = exchange->cancelled;
	if (!cancelled) {
		exchange->piece = call->reply;
		call->reply.body = (struct buffer){ 0 };
		exchange->offered = exchange->under_way = true;
	}
	pthread_mutex_unlock(&exchange->mutex);
	if (cancelled)
		return -EPIPE;

	event_active(exchange->wake, 0, 0);
	return 0;
}

static void *run_handler(void *userdata)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	struct exchange *exchange = userdata;
	struct call *call = &exchange->call;

	service_collect_notices(call->service, &call->notices);
	if (route_read_fields(exchange->route, exchange->query, call, &err) < 0 ||
	    exchange->route->handle(call, &err) < 0)
		reply_failure(&call->reply, &err);
	service_collect_notices(call->service, NULL);
	if (call->reply.status == HTTP_STATUS_INTERNAL && err.code != -EPIPE)
		console_error(call->service->console, &err);

	pthread_mutex_lock(&exchange->mutex);
	exchange->done = true;
	pthread_mutex_unlock(&exchange->mutex);
	event_active(exchange->wake, 0, 0);
	return NULL;
}

/* In the loop's thread */

static void cancel(void *userdata)
{
	struct exchange *exchange = userdata;

	cancellation_request(&exchange->call.cancellation);
	pthread_mutex_lock(&exchange->mutex);
	exchange->cancelled = true;
	pthread_cond_signal(&exchange->changed);
	pthread_mutex_unlock(&exchange->mutex);
}

static void on_drained(void *userdata)
{
	struct exchange *exchange = userdata;

	pthread_mutex_lock(&exchange->mutex);
	exchange->under_way = exchange->offered;
	pthread_cond_signal(&exchange->changed);
	pthread_mutex_unlock(&exchange->mutex);
}

static void end_loop_if_idle(struct server *server)
{
	const struct timeval last_writes = { 0, LAST_WRITES_US };

	if (server->stopping && server->exchange_count == 0)
		event_base_loopexit(server->base, &last_writes);
}

static void finish(struct exchange *exchange)
{
	struct server *server = exchange->server;

	pthread_join(exchange->thread, NULL);
	LIST_REMOVE(exchange, link);
	server->exchange_count--;
	if (exchange->route->flags & ROUTE_RUNS_COMMAND)
		server->command_count--;

	client_finish(&exchange->client, &exchange->call.reply);
	exchange_free(exchange);
	end_loop_if_idle(server);
}

static void on_wake(evutil_socket_t fd, short what, void *userdata)
{
	struct exchange *exchange = userdata;

	(void)fd, (void)what;
	pthread_mutex_lock(&exchange->mutex);
	struct reply piece = exchange->piece;
	bool offered = exchange->offered, done = exchange->done;
	exchange->piece.body = (struct buffer){ 0 };
	exchange->offered = false;
	pthread_mutex_unlock(&exchange->mutex);

	if (offered)
		client_send(&exchange->client, &piece);
	buffer_clear(&piece.body);
	if (done)
		finish(exchange);
}

static const char *method_name(enum evhttp_cmd_type method)
{
	switch (method) {
	case EVHTTP_REQ_GET:
		return "GET";
	case EVHTTP_REQ_POST:
		return "POST";
	case EVHTTP_REQ_PUT:
		return "PUT";
	case EVHTTP_REQ_DELETE:
		return "DELETE";
	default:
		return "";
	}
}

/* The next two put a refusal in the call's reply, and then return false. */

static bool admit(struct exchange *exchange)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	const struct evkeyvalq *given = evhttp_request_get_input_headers(exchange->client.request);
	const struct access_headers headers = {
		.host = evhttp_find_header(given, "Host"),
		.origin = evhttp_find_header(given, "Origin"),
		.authorization = evhttp_find_header(given, "Authorization"),
	};

	int r = access_check(&exchange->server->access, &headers, &err);
	if (r >= 0)
		r = intake_check_body_headers(given, &err);
	if (r == -EACCES) {
		client_add_header(&exchange->client, "WWW-Authenticate", "Bearer");
		reply_error(&exchange->call.reply, HTTP_STATUS_UNAUTHORIZED,
			    sbx_error_message(&err));
	} else if (r < 0) {
		reply_failure(&exchange->call.reply, &err);
	}
	return r >= 0;
}

static bool find_route(struct exchange *exchange)
{
	struct evhttp_request *request = exchange->client.request;
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
	_cleanup_buffer_ struct buffer allowed = { 0 };

	exchange->route = route_find(method_name(evhttp_request_get_command(request)),
				     path ? path : "", &exchange->call, &allowed);
	if (allowed.size > 0)
		client_add_header(&exchange->client, "Allow", allowed.data);
	return exchange->route != NULL;
}

/* The thread gets copies, since a hang-up frees the request under it. */
static int copy_request(struct exchange *exchange)
{
	struct evhttp_request *request = exchange->client.request;
	const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));
	struct evbuffer *input = evhttp_request_get_input_buffer(request);
	size_t size = evbuffer_get_length(input);

	if (query && !(exchange->query = strdup(query)))
		return -ENOMEM;
	if (size == 0)
		return 0;

	const void *data = evbuffer_pullup(input, -1);
	if (!data || buffer_append(&exchange->call.body, data, size) < 0)
		return -ENOMEM;
	evbuffer_drain(input, size);
	return 0;
}

static int start_thread(struct exchange *exchange, struct sbx_error *err)
{
	struct server *server = exchange->server;
	bool runs_command = exchange->route->flags & ROUTE_RUNS_COMMAND;

	if (server->stopping)
		return error_set(err, -ECANCELED, "the server is shutting down");
	if (runs_command && server->command_count >= MAX_COMMANDS)
		return error_set(err, -EAGAIN,
				 "%d commands are running; try again when one has ended",
				 MAX_COMMANDS);
	if (server->exchange_count >= MAX_EXCHANGES)
		return error_set(err, -EAGAIN, "%d requests are under way; try again shortly",
				 MAX_EXCHANGES);

	exchange->wake = event_new(server->base, -1, 0, on_wake, exchange);
	if (!exchange->wake || copy_request(exchange) < 0 ||
	    (runs_command && client_watch(&exchange->client) < 0))
		return error_oom(err);

	int r = -pthread_create(&exchange->thread, NULL, run_handler, exchange);
	if (r < 0)
		return error_errno(err, r, "cannot start a thread");

	LIST_INSERT_HEAD(&server->exchanges, exchange, link);
	server->exchange_count++;
	server->command_count += runs_command;
	return 0;
}

void exchange_begin(struct evhttp_request *request, void *userdata)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	struct exchange *exchange = malloc(sizeof(*exchange));
	struct server *server = userdata;

	if (!exchange) {
		evhttp_send_reply(request, HTTP_STATUS_UNAVAILABLE, NULL, NULL);
		return;
	}
	*exchange = (struct exchange){
		.call = { .service = server->service,
			  .reply.status = HTTP_STATUS_OK,
			  .flush = flush },
		.server = server,
		.client = { .on_gone = cancel, .on_drained = on_drained, .userdata = exchange },
	};
	cancellation_init(&exchange->call.cancellation);
	pthread_mutex_init(&exchange->mutex, NULL);
	pthread_cond_init(&exchange->changed, NULL);
	client_open(&exchange->client, request);

	if (admit(exchange) && find_route(exchange)) {
		if (start_thread(exchange, &err) >= 0)
			return;
		reply_failure(&exchange->call.reply, &err);
	}
	/* The body may be unread: libevent reads none for a method that it thinks has none. */
	client_turn_away(&exchange->client, &exchange->call.reply);
	exchange_free(exchange);
}

void exchanges_stop(struct server *server)
{
	struct exchange *exchange;

	server->stopping = true;
	LIST_FOREACH(exchange, &server->exchanges, link)
		cancel(exchange);
	end_loop_if_idle(server);
}

void exchanges_abandon(struct server *server)
{
	exchanges_stop(server);
	for (struct exchange *at = LIST_FIRST(&server->exchanges), *next; at; at = next) {
		next = LIST_NEXT(at, link);
		finish(at);
	}
}
