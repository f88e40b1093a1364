/* What runs in the main thread: accepting connections, and the shutdown. */
#include "tools/http/server.h"

#include <sys/resource.h>

#include "common/clock.h"
#include "common/platform.h"
#include "tools/http/head.h"

enum {
	MAX_CONNECTIONS = 2048,
	/* Each connection may have a worker, a sandbox and a command's streams. */
	WANTED_DESCRIPTORS = 16 * MAX_CONNECTIONS,
	/* libmicrohttpd needs room for an entry for each header and each parameter of the query. */
	CONNECTION_MEMORY_BYTES = 16 * HEAD_MAX_BYTES,
	ACCEPT_PAUSE_MS = 100,
	LAST_REPLIES_MS = 1000, /* at a shutdown, for clients to take what is ready */
	SHUTDOWN_INTERVAL_MS = 5,
};

struct pollfd shutdown_poll(const struct http_server *server)
{
	return (struct pollfd){ server->service->signal_fd, POLLIN, 0 };
}

bool wait_until_ready(const struct http_server *server, int fd, short events, int timeout_ms)
{
	struct pollfd fds[] = { { fd, events, 0 }, shutdown_poll(server) };

	while (poll(fds, ARRAY_SIZE(fds), timeout_ms) < 0 && errno == EINTR)
		continue;
	return fds[0].revents != 0;
}

bool is_shutting_down(const struct http_server *server)
{
	return wait_until_ready(server, server->service->signal_fd, POLLIN, 0);
}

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
