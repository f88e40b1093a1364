/* Setting the event loop up, and shutting it down. */
#include "tools/serve/server.h"

#include <event2/listener.h>
#include <event2/thread.h>

#include "tools/cli/signals.h"
#include "tools/serve/exchange.h"
#include "tools/serve/stock_errors.h"

enum {
	MAX_HEAD_BYTES = 64 << 10,
	ACCEPT_PAUSE_US = 100000,
};

static void server_clear(struct server *server)
{
	if (server->http)
		evhttp_free(server->http);
	if (server->base)
		event_base_free(server->base);
	listener_close(&server->listener);
	access_clear(&server->access);
}

static void resume_accepting(evutil_socket_t fd, short what, void *acceptor)
{
	(void)fd, (void)what;
	evconnlistener_enable(acceptor);
}

/* Out of descriptors, the socket stays readable, and trying again at once would spin. */
static void pause_accepting(struct evconnlistener *acceptor, void *userdata)
{
	const struct timeval pause = { 0, ACCEPT_PAUSE_US };

	(void)userdata;
	if (event_base_once(evconnlistener_get_base(acceptor), -1, EV_TIMEOUT, resume_accepting,
			    acceptor, &pause) == 0)
		evconnlistener_disable(acceptor);
}

static void on_ending(evutil_socket_t fd, short what, void *userdata)
{
	struct server *server = userdata;

	(void)fd, (void)what;
	listener_unlink(&server->listener);
	exchanges_stop(server);
}

static int start_http(struct server *server)
{
	if (evthread_use_pthreads() < 0 || !(server->base = event_base_new()) ||
	    !(server->http = evhttp_new(server->base)))
		return -ENOMEM;

	struct evconnlistener *acceptor = evconnlistener_new(
		server->base, NULL, NULL, LEV_OPT_CLOSE_ON_EXEC, 0, server->listener.fd);
	if (!acceptor)
		return -ENOMEM;
	if (!evhttp_bind_listener(server->http, acceptor)) {
		evconnlistener_free(acceptor);
		return -ENOMEM;
	}
	evconnlistener_set_error_cb(acceptor, pause_accepting);

	evhttp_set_allowed_methods(server->http, UINT16_MAX); /* the routes answer for all */
	evhttp_set_max_headers_size(server->http, MAX_HEAD_BYTES);
	evhttp_set_max_body_size(server->http, REQUEST_MAX_BYTES);
	evhttp_set_timeout(server->http, CLIENT_TIMEOUT_S);
	evhttp_set_gencb(server->http, exchange_begin, server);
	stock_errors_replace(server->http);
	if (event_base_once(server->base, server->service->ending_fd, EV_READ, on_ending, server,
			    NULL) < 0)
		return -ENOMEM;
	return 0;
}

int server_run(struct service *service, struct sbx_error *err)
{
	_cleanup_(server_clear) struct server server = { .service = service, .listener.fd = -1 };
	const char *const *flags = service->arguments->flags;
	int r = 0;

	if (flags[FLAG_TOKEN_FILE])
		r = access_load_token(&server.access, flags[FLAG_TOKEN_FILE], err);
	if (r >= 0)
		r = listener_open(flags[FLAG_LISTEN], &server.listener, err);
	if (r < 0)
		return r;
	server.access.host = server.listener.address.host;

	r = start_http(&server);
	if (r < 0)
		return error_errno(err, r, "cannot start the HTTP server");

	signals_hold(service->ending_fd);
	console_note(service->console, "listening on %s", server.listener.name);
	r = event_base_dispatch(server.base);
	exchanges_abandon(&server);
	return r < 0 ? error_set(err, -EIO, "the event loop failed") : 0;
}
