/* Setting the event loop up, and shutting it down. */
#include "tools/serve/server.h"

#include <event2/listener.h>
#include <event2/thread.h>
#include <netdb.h>
#include <sys/un.h>

#include "tools/cli/signals.h"
#include "tools/serve/exchange.h"
#include "tools/serve/intake.h"
#include "tools/serve/stock_errors.h"

enum {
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

static void on_signal(evutil_socket_t fd, short what, void *userdata)
{
	struct server *server = userdata;

	(void)fd, (void)what;
	listener_unlink(&server->listener);
	exchanges_stop(server);
}

static struct bufferevent *new_connection(struct event_base *base, void *userdata)
{
	struct bufferevent *connection = bufferevent_socket_new(base, -1, 0);
	struct server *server = userdata;

	if (connection) {
		intake_guard(connection, &server->access);
		stock_errors_replace(connection);
	}
	return connection;
}

/* Before 2.2, libevent exits if getnameinfo() does not take a client's address. glibc's does. */
static int check_family(const struct listener *listener, struct sbx_error *err)
{
	const struct sockaddr_un client = { .sun_family = AF_UNIX };
	char host[NI_MAXHOST];

	if (!listener->address.path || event_get_version_number() >= 0x02020000 ||
	    getnameinfo((const struct sockaddr *)&client, sizeof(client), host, sizeof(host), NULL,
			0, NI_NUMERICHOST) == 0)
		return 0;
	return error_set(err, -EAFNOSUPPORT,
			 "libevent %s cannot serve a Unix socket on this system; listen on "
			 "127.0.0.1:PORT, or build with libevent 2.2",
			 event_get_version());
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
	evhttp_set_max_headers_size(server->http, HEAD_MAX_BYTES);
	evhttp_set_max_body_size(server->http, REQUEST_MAX_BYTES);
	evhttp_set_timeout(server->http, CLIENT_TIMEOUT_S);
	evhttp_set_gencb(server->http, exchange_begin, server);
	evhttp_set_bevcb(server->http, new_connection, server);
	if (event_base_once(server->base, server->service->signal_fd, EV_READ, on_signal, server,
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
	if (r >= 0)
		r = check_family(&server.listener, err);
	if (r < 0)
		return r;
	server.access.host = server.listener.address.host;

	r = start_http(&server);
	if (r < 0)
		return error_errno(err, r, "cannot start the HTTP server");

	signals_take_over(service->signal_fd);
	console_note(service->console, "listening on %s", server.listener.name);
	r = event_base_dispatch(server.base);
	exchanges_abandon(&server);
	return r < 0 ? error_set(err, -EIO, "the event loop failed") : 0;
}
