/* Accepting clients: at a command's port, the gateway's, and published or forwarded ones. */
#include "common/platform.h"
#include "launcher/helpers/proxy/proxy.h"

void proxy_set_paused(struct proxy *proxy, bool paused)
{
	struct listener *listener;

	if (paused == proxy->paused)
		return;
	LIST_FOREACH(listener, &proxy->listeners, link)
		if (paused)
			event_del(listener->event);
		else
			event_add(listener->event, NULL);
	proxy->paused = paused;
}

static int connect_to_port(struct proxy_connection *conn)
{
	int r = connect_advance(conn, NULL);

	return r < 0 ? r : connection_next_step(conn, connection_tunnel);
}

static step_fn *first_step(const struct listener *listener)
{
	if (listener->port)
		return connect_to_port;
	return listener->caller ? egress_serve_request : gateway_serve_connection;
}

static void serve_client(const struct listener *listener, int client)
{
	struct proxy *proxy = listener->proxy;

	struct proxy_connection *conn = connection_new(proxy, client, first_step(listener));
	if (!conn)
		return;
	if (listener->port) {
		connect_to_loopback(conn, listener->port->target, listener->port->inward);
		return;
	}
	conn->through_gateway = !listener->caller;
	conn->caller = caller_hold(listener->caller ? listener->caller : callers_newest(proxy));
}

void listener_accept(struct listener *listener)
{
	struct proxy *proxy = listener->proxy;
	int client = 0;

	while (proxy->connection_count < CONNECTION_LIMIT &&
	       (client = accept_socket(event_get_fd(listener->event))) >= 0)
		serve_client(listener, client);
	if (proxy->connection_count > 0 && (client >= 0 || client == -EMFILE || client == -ENFILE))
		proxy_set_paused(proxy, true);
}

static void accept_clients(evutil_socket_t fd, short events, void *userdata)
{
	(void)fd;
	(void)events;
	listener_accept(userdata);
}

struct listener *listener_new(struct proxy *proxy, int fd, struct listener use)
{
	_cleanup_free_ struct listener *listener = malloc(sizeof(*listener));
	_cleanup_close_ int owned = fd;

	if (!listener || evutil_make_socket_nonblocking(fd) < 0)
		return NULL;
	*listener = use;
	listener->proxy = proxy;
	listener->event =
		event_new(proxy->base, fd, EV_READ | EV_PERSIST, accept_clients, listener);
	if (!listener->event)
		return NULL;
	if (!proxy->paused && event_add(listener->event, NULL) < 0) {
		event_free(listener->event);
		return NULL;
	}
	owned = -1;
	LIST_INSERT_HEAD(&proxy->listeners, listener, link);
	return TAKE_PTR(listener);
}

void listener_free(struct listener *listener)
{
	int fd = event_get_fd(listener->event);

	if (listener->caller)
		listener->caller->listener = NULL;
	LIST_REMOVE(listener, link);
	event_free(listener->event);
	close(fd);
	free(listener);
}
