/*
 * sbx-proxy: carries connections into and out of a sandbox's network namespace. It runs on the
 * host's network, and is handed sockets that were made inside; see ipc/proxy.h.
 *
 * One thread runs an event loop. callers.c takes sbx's own requests, listener.c accepts
 * connections, and connection.c runs each as a series of steps: those of egress.c for HTTP, those
 * of gateway.c for a program that knows of no proxy, or a plain tunnel for a port. router.c decides
 * what is allowed, connect.c reaches the server, and copier.c moves the bytes.
 *
 * When the keeper ends it stops listening, but goes on while bytes still move: what a command wrote
 * just before it exited may be waiting in a socket.
 */
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include "common/message.h"
#include "common/platform.h"
#include "launcher/helpers/proxy/proxy.h"

enum {
	PIPE_LIMIT = 8,
};

static void close_listeners(struct proxy *proxy)
{
	for (struct listener *at = LIST_FIRST(&proxy->listeners), *next; at; at = next) {
		next = LIST_NEXT(at, link);
		listener_free(at);
	}
}

static void proxy_clear(struct proxy *proxy)
{
	struct event *const events[] = { proxy->hangup, proxy->drain, proxy->tally };

	while (!LIST_EMPTY(&proxy->connections))
		connection_free(LIST_FIRST(&proxy->connections));
	close_listeners(proxy);
	callers_stop(proxy);
	gateway_stop(proxy);
	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		if (events[i])
			event_free(events[i]);
	if (proxy->base)
		event_base_free(proxy->base);
	authority_clear(&proxy->authority);
	proxy_start_clear(&proxy->sandbox);
}

static void tally(evutil_socket_t fd, short events, void *userdata)
{
	(void)fd;
	(void)events;
	proxy_log_traffic(userdata);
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
	struct listener *listener;

	(void)fd;
	(void)events;
	event_del(proxy->requests);
	closep(&proxy->sandbox.fds[PROXY_FD_REQUESTS]);
	LIST_FOREACH(listener, &proxy->listeners, link)
		listener_accept(listener);
	close_listeners(proxy);
	proxy->ending = true;
	proxy->made_progress = false;
	event_add(proxy->drain, &(struct timeval){ .tv_sec = DRAIN_IDLE_SECONDS });
	if (proxy->connection_count == 0)
		event_base_loopbreak(proxy->base);
}

static int set_up(struct proxy *proxy, struct sbx_error *err)
{
	_cleanup_(proxy_setup_clear) struct proxy_setup starter = { 0 };
	struct proxy_start *sandbox = &proxy->sandbox;

	int r = proxy_start_receive(STDIN_FILENO, sandbox, &starter, err);
	if (r < 0)
		return r;

	proxy->base = event_base_new();
	if (!proxy->base)
		return error_oom(err);
	gateway_start(proxy);
	frame_fds_clear(&sandbox->namespaces);

	proxy->tally = evtimer_new(proxy->base, tally, proxy);
	proxy->drain = event_new(proxy->base, -1, EV_PERSIST, check_drain, proxy);
	proxy->hangup =
		event_new(proxy->base, sandbox->fds[PROXY_FD_KEEPER], EV_READ, begin_ending, proxy);
	if (!proxy->tally || !proxy->drain || !proxy->hangup || event_add(proxy->hangup, NULL) < 0)
		return error_oom(err);

	for (size_t i = 0; i < sandbox->port_count; i++)
		if (!listener_new(proxy, take_fd(&sandbox->ports[i].listener),
				  (struct listener){ .port = &sandbox->ports[i] }))
			return error_oom(err);
	return callers_start(proxy, &starter, err);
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
	_cleanup_(proxy_clear) struct proxy proxy = { .sandbox = PROXY_START_INIT,
						      .spare_pipes = PIPE_LIMIT,
						      .gateway = GATEWAY_INIT };

	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_IGN);
	set_limits();
	if (set_up(&proxy, &error) < 0 || proxy_confine(0, &error) < 0) {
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
