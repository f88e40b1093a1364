/*
 * sbx-proxy: carries connections into and out of a sandbox's network namespace. It runs on the
 * host's network, and is handed sockets that were made inside; see ipc/proxy.h.
 *
 * One thread runs an event loop. This file accepts connections, and connection.c runs each as a
 * series of steps: those of egress.c for HTTP, those of gateway.c for a program that knows of no
 * proxy, or a plain tunnel for a port. router.c decides what is allowed, connect.c reaches the
 * server, and copier.c moves the bytes.
 *
 * When it is told to end it stops listening, but goes on while bytes still move: what a command
 * wrote just before it exited may be waiting in a socket.
 */
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include "common/message.h"
#include "common/platform.h"
#include "launcher/helpers/proxy/proxy.h"

enum {
	/* More connections wait in the listener's queue. */
	CONNECTION_LIMIT = 1024,
	PIPE_LIMIT = 8,
	DRAIN_IDLE_SECONDS = 2,
};

static void close_listeners(struct proxy *proxy)
{
	while (proxy->accept_count > 0) {
		event_free(proxy->accepts[--proxy->accept_count]);
		closep(&proxy->setup.listeners[proxy->accept_count].fd);
	}
}

static void proxy_clear(struct proxy *proxy)
{
	while (!LIST_EMPTY(&proxy->connections))
		connection_free(LIST_FIRST(&proxy->connections));
	close_listeners(proxy);
	gateway_stop(proxy);
	free(proxy->accepts);
	if (proxy->hangup)
		event_free(proxy->hangup);
	if (proxy->drain)
		event_free(proxy->drain);
	if (proxy->base)
		event_base_free(proxy->base);
	router_clear(&proxy->router);
	SSL_CTX_free(proxy->tls);
	authority_clear(&proxy->authority);
	proxy_setup_clear(&proxy->setup);
}

static int connect_to_port(struct proxy_connection *conn)
{
	int r = connect_advance(conn, NULL);

	return r < 0 ? r : connection_next_step(conn, connection_tunnel);
}

static step_fn *first_step(const struct proxy_listener *listener)
{
	if (listener->target_port)
		return connect_to_port;
	return listener->gateway_port ? gateway_serve_connection : egress_serve_request;
}

static void accept_clients(evutil_socket_t fd, short events, void *userdata)
{
	struct proxy *proxy = userdata;
	const struct proxy_listener *listener = proxy->setup.listeners;
	int client = 0;

	(void)events;
	while (listener->fd != fd)
		listener++;
	while (proxy->connection_count < CONNECTION_LIMIT && (client = accept_socket(fd)) >= 0) {
		uint16_t port = listener->target_port;
		struct proxy_connection *conn = connection_new(proxy, client, first_step(listener));

		if (conn && port)
			connect_to_loopback(conn, port, listener->inward);
	}
	if (proxy->connection_count > 0 && (client >= 0 || client == -EMFILE || client == -ENFILE))
		proxy_set_paused(proxy, true);
}

static void check_drain(evutil_socket_t fd, short events, void *userdata)
{
	struct proxy *proxy = userdata;

	(void)fd;
	(void)events;
	if (!proxy->made_progress)
		event_base_loopbreak(proxy->base);
	proxy->made_progress = false;
}

static void begin_ending(evutil_socket_t fd, short events, void *userdata)
{
	struct proxy *proxy = userdata;

	(void)fd;
	for (size_t i = 0; i < proxy->accept_count; i++)
		accept_clients(proxy->setup.listeners[i].fd, events, proxy);
	close_listeners(proxy);
	proxy->ending = true;
	proxy->made_progress = false;
	event_add(proxy->drain, &(struct timeval){ .tv_sec = DRAIN_IDLE_SECONDS });
	if (proxy->connection_count == 0)
		event_base_loopbreak(proxy->base);
}

/* The proxy variables work without a gateway, so its failure is only passed on, in @ready. */
static int offer_gateway(struct proxy *proxy, json_t *ready)
{
	_cleanup_error_ struct sbx_error error = SBX_ERROR_INIT;

	int r = gateway_start(proxy, &error);
	frame_fds_clear(&proxy->setup.namespaces);
	if (r < 0)
		return json_object_set_new(ready, "no_gateway",
					   json_text(sbx_error_message(&error)));
	if (r == 0)
		return 0;

	struct ip_address address = gateway_address(&proxy->gateway, GATEWAY_RESOLVER);
	struct endpoint resolver = endpoint_from_address(&address, 0);
	return json_object_set_new(ready, "resolver", json_string(resolver.host));
}

static int set_up(struct proxy *proxy, json_t *ready, struct sbx_error *err)
{
	struct proxy_setup *setup = &proxy->setup;

	int r = proxy_setup_receive(STDIN_FILENO, setup, err);
	if (r >= 0)
		r = router_init(&proxy->router, setup, err);
	if (r >= 0)
		r = intercept_set_up(proxy, setup, ready, err);
	if (r < 0)
		return r;

	proxy->base = event_base_new();
	if (!proxy->base || offer_gateway(proxy, ready) < 0)
		return error_oom(err);
	proxy->accepts = calloc(setup->listener_count + 1, sizeof(struct event *));
	if (!proxy->accepts)
		return error_oom(err);
	proxy->drain = event_new(proxy->base, -1, EV_PERSIST, check_drain, proxy);
	proxy->hangup = event_new(proxy->base, setup->port ? STDIN_FILENO : setup->fd, EV_READ,
				  begin_ending, proxy);
	if (!proxy->drain || !proxy->hangup || event_add(proxy->hangup, NULL) < 0)
		return error_oom(err);

	for (size_t i = 0; i < setup->listener_count; i++) {
		int fd = setup->listeners[i].fd;
		struct event *event =
			event_new(proxy->base, fd, EV_READ | EV_PERSIST, accept_clients, proxy);

		if (event)
			proxy->accepts[proxy->accept_count++] = event;
		if (!event || evutil_make_socket_nonblocking(fd) < 0 || event_add(event, NULL) < 0)
			return error_oom(err);
	}
	return 0;
}

static void set_limits(void)
{
	struct rlimit files;

	/* A core file would hold the secrets. */
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		rlim_t wanted = (rlim_t)CONNECTION_LIMIT * 8;

		files.rlim_cur = files.rlim_max < wanted ? files.rlim_max : wanted;
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

static int serve(void)
{
	_cleanup_error_ struct sbx_error error = SBX_ERROR_INIT;
	_cleanup_json_ json_t *ready = json_object();
	_cleanup_(proxy_clear) struct proxy proxy = { .setup.fd = -1,
						      .spare_pipes = PIPE_LIMIT,
						      .gateway = GATEWAY_INIT };

	signal(SIGPIPE, SIG_IGN);
	set_limits();
	if (set_up(&proxy, ready, &error) < 0 || proxy_confine(&error) < 0) {
		message_send_error(STDIN_FILENO, &error);
		return EXIT_FAILURE;
	}
	if (message_send(STDIN_FILENO, ready, NULL, 0) < 0)
		return EXIT_FAILURE;
	return event_base_dispatch(proxy.base) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(void)
{
	struct stat st;

	if (fstat(STDIN_FILENO, &st) < 0 || !S_ISSOCK(st.st_mode)) {
		fputs("sbx-proxy: only sbx itself starts this program\n", stderr);
		return EXIT_FAILURE;
	}

	/* The program that started us must be left with no child to reap. */
	pid_t pid = fork();
	if (pid != 0)
		_exit(pid < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
	/* A resolver may still be running, so no exit handler is safe to call. */
	_exit(serve());
}
