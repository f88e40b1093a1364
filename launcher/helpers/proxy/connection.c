/* Running a connection's steps, counting its bytes, and the two steps that know nothing of HTTP. */
#include "launcher/helpers/proxy/proxy.h"

enum {
	/* After this many steps in a row, the other connections get to run. */
	STEPS_IN_A_ROW = 32,
	LINGER_MS = 2000,
	/* How far the log may be behind the bytes of an open connection. */
	TALLY_SECONDS = 1,
};

static void resume_soon(struct proxy_connection *conn)
{
	evtimer_add(conn->resume, &(struct timeval){ 0 });
}

static void log_traffic(struct proxy_connection *conn)
{
	struct traffic *traffic = &conn->traffic;

	if (traffic->connections || traffic->sent || traffic->received)
		traffic_add(conn->proxy->sandbox.fds[PROXY_FD_TRAFFIC],
			    endpoint_format(&conn->reached).text, *traffic);
	*traffic = (struct traffic){ 0 };
}

void connection_count_traffic(struct proxy_connection *conn)
{
	log_traffic(conn);
	conn->reached = conn->destination.url.endpoint;
	conn->server.traffic = &conn->traffic;
	conn->traffic.connections = 1;
	log_traffic(conn);
}

void proxy_log_traffic(struct proxy *proxy)
{
	struct proxy_connection *conn;

	LIST_FOREACH(conn, &proxy->connections, link)
		log_traffic(conn);
}

static void end_connection(struct proxy_connection *conn, bool with_reset)
{
	struct proxy *proxy = conn->proxy;

	if (with_reset) {
		async_socket_reset(&conn->client);
		async_socket_reset(&conn->server);
	}
	connection_free(conn);
	proxy_set_paused(proxy, false);
	if (proxy->ending && proxy->connection_count == 0)
		event_base_loopbreak(proxy->base);
}

void connection_cut(struct proxy_connection *conn)
{
	end_connection(conn, true);
}

static void run_steps(evutil_socket_t fd, short events, void *userdata)
{
	struct proxy_connection *conn = userdata;
	struct proxy *proxy = conn->proxy;
	int r = 1;

	(void)fd;
	(void)events;
	for (unsigned i = 0; r > 0 && i < STEPS_IN_A_ROW; i++) {
		r = conn->step(conn);
		proxy->made_progress |= r > 0;
		if (conn->caller && !conn->through_gateway)
			conn->caller->made_progress |= r > 0;
	}
	if (r > 0)
		resume_soon(conn);
	if (r <= 0 && r != -EAGAIN)
		end_connection(conn, r < 0);
	else if ((conn->traffic.sent || conn->traffic.received) &&
		 !evtimer_pending(proxy->tally, NULL))
		evtimer_add(proxy->tally, &(struct timeval){ .tv_sec = TALLY_SECONDS });
}

static void expire(evutil_socket_t fd, short events, void *userdata)
{
	((struct proxy_connection *)userdata)->expired = true;
	run_steps(fd, events, userdata);
}

struct proxy_connection *connection_new(struct proxy *proxy, int client, step_fn *step)
{
	struct proxy_connection *conn = malloc(sizeof(*conn));

	if (!conn) {
		close(client);
		return NULL;
	}
	*conn = (struct proxy_connection){
		.proxy = proxy,
		.step = step,
		.resume = evtimer_new(proxy->base, run_steps, conn),
		.deadline = evtimer_new(proxy->base, expire, conn),
		.to_server = { .source = &conn->client,
			       .sink = &conn->server,
			       .spare_pipes = &proxy->spare_pipes },
		.to_client = { .source = &conn->server,
			       .sink = &conn->client,
			       .spare_pipes = &proxy->spare_pipes },
	};
	LIST_INSERT_HEAD(&proxy->connections, conn, link);
	proxy->connection_count++;

	if (!conn->resume)
		closep(&client);
	if (async_socket_open(&conn->client, client, conn->resume) < 0 || !conn->deadline) {
		connection_free(conn);
		return NULL;
	}
	resume_soon(conn);
	return conn;
}

void connection_free(struct proxy_connection *conn)
{
	log_traffic(conn);
	LIST_REMOVE(conn, link);
	conn->proxy->connection_count--;
	if (conn->resume)
		event_free(conn->resume);
	if (conn->deadline)
		event_free(conn->deadline);
	copier_clear(&conn->to_server, false);
	copier_clear(&conn->to_client, false);
	async_socket_close(&conn->client);
	async_socket_close(&conn->server);
	async_socket_close(&conn->connector.lookup);
	http_head_clear(&conn->request);
	swap_clear(&conn->swap);
	if (conn->caller)
		caller_put(conn->caller);
	free(conn);
}

void connection_set_deadline(struct proxy_connection *conn, unsigned ms)
{
	conn->expired = false;
	evtimer_del(conn->deadline);
	if (ms > 0)
		event_add(conn->deadline,
			  &(struct timeval){ ms / 1000, (suseconds_t)(ms % 1000) * 1000 });
}

int connection_next_step(struct proxy_connection *conn, step_fn *step)
{
	conn->step = step;
	return 1;
}

/* Closing with input unread would send a reset, and the client could lose our reply. */
static int linger(struct proxy_connection *conn)
{
	char ignored[16 << 10];

	if (conn->expired)
		return 0;

	ssize_t size = async_socket_read(&conn->client, ignored, sizeof(ignored));
	return size > 0 ? 1 : size == -EAGAIN ? -EAGAIN : 0;
}

int connection_finish(struct proxy_connection *conn)
{
	async_socket_close(&conn->server);

	int r = copier_flush(&conn->to_client);
	if (r < 0)
		return r;
	async_socket_end_writing(&conn->client);
	connection_set_deadline(conn, LINGER_MS);
	return connection_next_step(conn, linger);
}

/* A side that no longer reads may still write, so a failed write ends only this direction. */
static int copy_one_way(struct copier *copier)
{
	if (copier->sink_failed || http_body_is_done(&copier->body))
		return 0;

	int r = copier_copy_body(copier);
	if (r == 0)
		async_socket_end_writing(copier->sink);
	return copier->sink_failed ? 0 : r;
}

static int copy_both_ways(struct proxy_connection *conn)
{
	int up = copy_one_way(&conn->to_server);
	if (up < 0 && up != -EAGAIN)
		return up;

	int down = copy_one_way(&conn->to_client);
	if (down < 0 && down != -EAGAIN)
		return down;

	if (up > 0 || down > 0)
		return 1;
	if (up < 0 || down < 0)
		return -EAGAIN;
	return conn->to_server.sink_failed ? connection_next_step(conn, connection_finish) : 0;
}

int connection_tunnel(struct proxy_connection *conn)
{
	conn->to_server.body = conn->to_client.body =
		(struct http_body){ .state = BODY_UNTIL_CLOSE };
	return connection_next_step(conn, copy_both_ways);
}
