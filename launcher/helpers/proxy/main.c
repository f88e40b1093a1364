/*
 * sbx-proxy: carries a sandbox's connections across the edge of its network namespace. It runs on
 * the host's network, and is handed sockets that were made inside. orders.h says how it is started.
 *
 * When it is told to end it stops listening, but goes on while bytes still move: what a command
 * wrote just before it exited may be waiting in a socket.
 */
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include "common/message.h"
#include "common/platform.h"
#include "launcher/helpers/proxy/session.h"
#include "launcher/helpers/proxy/system.h"

enum {
	/* More connections wait in the listener's queue. */
	SESSION_LIMIT = 1024,
	PIPE_LIMIT = 8,
	DRAIN_PATIENCE_SECONDS = 2,
};

struct listener {
	struct server *server;
	struct event *event;
	int fd;
	uint16_t port; /* where it leads, or 0 for the egress proxy */
	bool inward;
};

struct server {
	struct proxy proxy; /* first, so that a session's proxy is its server */
	struct listener *listeners;
	size_t listener_count;
	struct event *lifeline, *drain;
	bool paused, ending;
};

static void close_listeners(struct server *server)
{
	while (server->listener_count > 0) {
		struct listener *listener = &server->listeners[--server->listener_count];

		if (listener->event)
			event_free(listener->event);
		closep(&listener->fd);
	}
}

static void server_clear(struct server *server)
{
	struct proxy *proxy = &server->proxy;

	while (!LIST_EMPTY(&proxy->sessions))
		session_free(LIST_FIRST(&proxy->sessions));
	close_listeners(server);
	free(server->listeners);
	if (server->lifeline)
		event_free(server->lifeline);
	if (server->drain)
		event_free(server->drain);
	if (proxy->base)
		event_base_free(proxy->base);
	gate_clear(&proxy->gate);
	SSL_CTX_free(proxy->tls);
	closep(&proxy->denials);
	closep(&proxy->keeper);
}

static void set_paused(struct server *server, bool paused)
{
	for (size_t i = 0; paused != server->paused && i < server->listener_count; i++)
		if (paused)
			event_del(server->listeners[i].event);
		else
			event_add(server->listeners[i].event, NULL);
	server->paused = paused;
}

static void session_ended(struct proxy *proxy)
{
	struct server *server = (struct server *)proxy;

	set_paused(server, false);
	if (server->ending && proxy->session_count == 0)
		event_base_loopbreak(proxy->base);
}

static int reach_port(struct session *session)
{
	int r = dial_advance(session, NULL);

	return r < 0 ? r : session_go(session, session_tunnel);
}

static void accept_clients(evutil_socket_t fd, short events, void *userdata)
{
	const struct listener *listener = userdata;
	struct proxy *proxy = &listener->server->proxy;
	int client = 0;

	(void)events;
	while (proxy->session_count < SESSION_LIMIT && (client = accept_socket(fd)) >= 0) {
		struct session *session =
			session_new(proxy, client, listener->port ? reach_port : exchange_begin);

		if (session && listener->port)
			dial_loopback(session, listener->port, listener->inward);
	}
	if (proxy->session_count > 0 && (client >= 0 || client == -EMFILE || client == -ENFILE))
		set_paused(listener->server, true);
}

static void check_drain(evutil_socket_t fd, short events, void *userdata)
{
	struct proxy *proxy = userdata;

	(void)fd;
	(void)events;
	if (!proxy->moved)
		event_base_loopbreak(proxy->base);
	proxy->moved = false;
}

static void begin_ending(evutil_socket_t fd, short events, void *userdata)
{
	struct server *server = userdata;

	(void)fd;
	for (size_t i = 0; i < server->listener_count; i++)
		accept_clients(server->listeners[i].fd, events, &server->listeners[i]);
	close_listeners(server);
	server->ending = true;
	server->proxy.moved = false;
	event_add(server->drain, &(struct timeval){ .tv_sec = DRAIN_PATIENCE_SECONDS });
	session_ended(&server->proxy);
}

/* @entry is one of the orders' ports, or NULL. */
static int receive_listener(struct server *server, const json_t *entry)
{
	_cleanup_(frame_fds_clear) struct frame_fds fds = { .count = 0 };
	_cleanup_buffer_ struct buffer ignored = { 0 };

	int r = frame_receive(STDIN_FILENO, &ignored, &fds);
	if (r < 0 || fds.count != 1)
		return r < 0 ? r : -EBADMSG;

	struct listener *listener = &server->listeners[server->listener_count++];
	*listener = (struct listener){
		.server = server,
		.fd = take_fd(&fds.items[0]),
		.port = (uint16_t)json_integer_value(json_object_get(entry, "port")),
		.inward = json_is_true(json_object_get(entry, "inward")),
	};
	listener->event = event_new(server->proxy.base, listener->fd, EV_READ | EV_PERSIST,
				    accept_clients, listener);
	if (!listener->event || evutil_make_socket_nonblocking(listener->fd) < 0 ||
	    event_add(listener->event, NULL) < 0)
		return -ENOMEM;
	return 0;
}

static int take_orders(struct server *server, struct sbx_error *err)
{
	_cleanup_(message_clear) struct message orders = { 0 };
	struct proxy *proxy = &server->proxy;

	int r = message_receive(STDIN_FILENO, &orders, err);
	if (r < 0)
		return r;
	if (orders.fds.count != 1)
		return error_set(err, -EBADMSG, "the proxy cannot read its orders");

	json_t *egress = json_object_get(orders.body, "egress");
	const json_t *ports = json_object_get(orders.body, "ports");
	size_t count = egress ? 1 : json_array_size(ports);
	*(egress ? &proxy->denials : &proxy->keeper) = take_fd(&orders.fds.items[0]);

	proxy->base = event_base_new();
	server->listeners = calloc(count + 1, sizeof(*server->listeners));
	if (!proxy->base || !server->listeners)
		return error_oom(err);
	server->drain = event_new(proxy->base, -1, EV_PERSIST, check_drain, proxy);
	server->lifeline = event_new(proxy->base, egress ? STDIN_FILENO : proxy->keeper, EV_READ,
				     begin_ending, server);
	if (!server->drain || !server->lifeline || event_add(server->lifeline, NULL) < 0)
		return error_oom(err);

	for (size_t i = 0; r >= 0 && i < count; i++)
		r = receive_listener(server, json_array_get(ports, i));
	if (r < 0)
		return error_errno(err, r, "the proxy cannot take its sockets");
	return egress ? gate_init(&proxy->gate, egress, err) : 0;
}

static void set_limits(void)
{
	struct rlimit files;

	/* A core file would hold the secrets. */
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		rlim_t wanted = (rlim_t)SESSION_LIMIT * 8;

		files.rlim_cur = files.rlim_max < wanted ? files.rlim_max : wanted;
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

static int serve(void)
{
	_cleanup_error_ struct sbx_error error = SBX_ERROR_INIT;
	_cleanup_json_ json_t *ready = json_object();
	_cleanup_(server_clear) struct server server = {
		.proxy = { .denials = -1,
			   .keeper = -1,
			   .spare_pipes = PIPE_LIMIT,
			   .session_ended = session_ended },
	};

	signal(SIGPIPE, SIG_IGN);
	set_limits();
	if (take_orders(&server, &error) < 0 || proxy_confine(&error) < 0) {
		message_send_error(STDIN_FILENO, &error);
		return EXIT_FAILURE;
	}
	if (message_send(STDIN_FILENO, ready, NULL, 0) < 0)
		return EXIT_FAILURE;
	return event_base_dispatch(server.proxy.base) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(void)
{
	struct stat st;

	if (fstat(STDIN_FILENO, &st) < 0 || !S_ISSOCK(st.st_mode)) {
		fputs("sbx-proxy: only sbx itself starts this program\n", stderr);
		return EXIT_FAILURE;
	}

	/* The host that started us must be left with no child to reap. */
	pid_t pid = fork();
	if (pid != 0)
		_exit(pid < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
	/* A resolver may still be running, so no exit handler is safe to call. */
	_exit(serve());
}
