/*
 * Connecting to the server, in stages that never block: look its name up, drop the addresses that
 * the router refuses, and try each of the rest. The name is looked up only once, so a second DNS
 * answer cannot change where a checked name leads. Then, if the destination needs them, ask the
 * upstream proxy for a tunnel and start TLS.
 *
 * An upstream proxy looks the name up for itself. We look it up too and refuse the same addresses,
 * but go on if there is no answer, because a host behind such a proxy often has no resolver.
 */
#include <limits.h>
#include <netdb.h>
#include <pthread.h>
#include <string.h>

#include "common/address.h"
#include "common/file.h"
#include "common/platform.h"
#include "launcher/helpers/proxy/proxy.h"
#include "launcher/ipc/keeper.h"

enum {
	TIMEOUT_MS = 30000,
	/* For an attempt after which there is something else to try. */
	SHORT_TIMEOUT_MS = 2000,
};

static stage_fn connect_next;

static int next_stage(struct proxy_connection *conn, stage_fn *stage, unsigned timeout_ms)
{
	conn->connector.stage = stage;
	connection_set_deadline(conn, timeout_ms);
	return 1;
}

static int start_tls(struct proxy_connection *conn, struct sbx_error *err)
{
	struct caller *caller = conn->caller;

	if (!conn->destination.url.tls)
		return 0;
	if (conn->expired)
		return error_set(err, -ETIMEDOUT, "TLS timed out");
	/* Bytes read before the handshake must not be taken for the server's. */
	if (conn->to_client.in.size > 0)
		return error_set(err, -EPROTO, "the host's proxy sent more than its answer");
	if (!caller->tls)
		caller->tls = tls_client_context_new(caller->setup.authorities);
	return async_socket_handshake(&conn->server, caller->tls, &conn->destination.url.endpoint,
				      err);
}

static int await_tunnel(struct proxy_connection *conn, struct sbx_error *err)
{
	_cleanup_http_head_ struct http_head answer = { 0 };

	int r = conn->expired ? -ETIMEDOUT : copier_flush(&conn->to_server);
	if (r == 0)
		r = copier_read_head(&conn->to_client, http_parse_response, &answer);
	if (r == -EAGAIN)
		return r;
	if (r <= 0)
		return error_set(err, -EPROTO, "the host's proxy gave no valid answer");
	if (answer.status / 100 != 2)
		return error_set(err, -EPROTO, "the host's proxy answered %d", answer.status);
	return next_stage(conn, start_tls, TIMEOUT_MS);
}

static int attempt_failed(struct proxy_connection *conn, int code, struct sbx_error *err)
{
	async_socket_close(&conn->server);
	if (conn->connector.next < conn->connector.found.count)
		return next_stage(conn, connect_next, 0);
	return error_set(err, -EHOSTUNREACH, "%s%s",
			 conn->destination.upstream ? "the host's proxy: " : "", errno_text(-code));
}

static int await_connection(struct proxy_connection *conn, struct sbx_error *err)
{
	int r = async_socket_connected(&conn->server);

	if (r == -EAGAIN && !conn->expired)
		return r;
	if (r < 0)
		return attempt_failed(conn, r == -EAGAIN ? -ETIMEDOUT : r, err);
	if (!destination_needs_connect(&conn->destination))
		return next_stage(conn, start_tls, TIMEOUT_MS);

	destination_write_connect(&conn->destination, &conn->to_server.out);
	return next_stage(conn, await_tunnel, TIMEOUT_MS);
}

static int connect_next(struct proxy_connection *conn, struct sbx_error *err)
{
	struct connector *connector = &conn->connector;
	const struct ip_address *address = &connector->found.addresses[connector->next++];
	int family = ip_address_is_v4(address) ? AF_INET : AF_INET6;
	int keeper = conn->proxy->sandbox.fds[PROXY_FD_KEEPER];
	int socket = connector->inward ? keeper_make_socket(-1, keeper, family, NULL)
				       : open_socket(family, SOCK_STREAM);

	int r = async_socket_open(&conn->server, socket, conn->resume);
	if (r >= 0)
		r = async_socket_connect(&conn->server, address, connector->port);
	if (r < 0)
		return attempt_failed(conn, r, err);

	/* A loopback refuses at once; if it is slow, its server is busy and worth the wait. */
	bool has_alternative =
		connector->next < connector->found.count && !address_is_loopback(address);
	return next_stage(conn, await_connection, has_alternative ? SHORT_TIMEOUT_MS : TIMEOUT_MS);
}

_Static_assert(sizeof(struct resolver_answer) <= _POSIX_PIPE_BUF, "an answer is written whole");

struct lookup {
	int answer_fd;
	struct endpoint host;
};

/* getaddrinfo() blocks, so it runs on a thread that shares only a pipe with the rest. */
static void *run_lookup(void *userdata)
{
	_cleanup_free_ struct lookup *lookup = userdata;
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	struct resolver_answer answer;
	struct addrinfo *found = NULL;

	memset(&answer, 0, sizeof(answer));
	answer.error = getaddrinfo(lookup->host.host, NULL, &hints, &found);
	if (answer.error == 0) {
		for (const struct addrinfo *at = found; at && answer.count < RESOLVER_ADDRESS_LIMIT;
		     at = at->ai_next)
			answer.count +=
				address_from_socket(at->ai_addr, &answer.addresses[answer.count]);
		freeaddrinfo(found);
	}
	write_all(lookup->answer_fd, &answer, sizeof(answer));
	close(lookup->answer_fd);
	return NULL;
}

/* Returns a pipe from which the answer can be read. Closing it cancels the lookup. */
static int start_lookup(const struct endpoint *host)
{
	_cleanup_free_ struct lookup *lookup = malloc(sizeof(*lookup));
	pthread_t thread;
	int ends[2];

	int r = lookup ? open_pipe(ends) : -ENOMEM;
	if (r < 0)
		return r;
	*lookup = (struct lookup){ ends[1], *host };

	if (pthread_create(&thread, NULL, run_lookup, lookup) != 0) {
		close(ends[0]);
		close(ends[1]);
		return -ENOMEM;
	}
	lookup = NULL;
	pthread_detach(thread);
	return ends[0];
}

/* Fills connector.found for @host. Call it until it stops returning -EAGAIN. */
static int look_up(struct proxy_connection *conn, const struct endpoint *host,
		   struct sbx_error *err)
{
	struct connector *connector = &conn->connector;
	ssize_t r = 0;

	connector->port = host->port;
	connector->found = (struct resolver_answer){ .count = host->is_address,
						     .addresses = { host->address } };
	if (host->is_address)
		return 0;

	if (!connector->lookup.is_open)
		r = async_socket_open(&connector->lookup, start_lookup(host), conn->resume);
	if (r >= 0)
		r = async_socket_read(&connector->lookup, &connector->found,
				      sizeof(connector->found));
	if (r == -EAGAIN && !conn->expired)
		return -EAGAIN;

	async_socket_close(&connector->lookup);
	if (connector->found.count > 0)
		return 0;
	return error_set(err, -EHOSTUNREACH, "cannot resolve %s: %s", host->host,
			 r > 0 ? gai_strerror(connector->found.error) : "there was no answer");
}

static int find_upstream(struct proxy_connection *conn, struct sbx_error *err)
{
	const struct upstream *upstream = conn->destination.upstream;

	if (!upstream->is_usable)
		return error_set(
			err, -EPROTO,
			"the host's proxy variables do not name an http:// proxy, the only "
			"kind that sbx can use");

	int r = look_up(conn, &upstream->endpoint, err);
	return r < 0 ? r : next_stage(conn, connect_next, 0);
}

static int drop_refused_addresses(struct proxy_connection *conn, struct sbx_error *err)
{
	struct resolver_answer *found = &conn->connector.found;
	struct endpoint first = endpoint_from_address(&found->addresses[0], conn->connector.port);
	size_t kept = 0;

	for (size_t i = 0; i < found->count; i++)
		if (router_permits_address(&conn->caller->router, &conn->destination,
					   &found->addresses[i]))
			found->addresses[kept++] = found->addresses[i];
	found->count = kept;
	if (kept > 0)
		return 0;
	return error_set(err, -EPERM,
			 "refused to connect to %s: it leads to an address that is not public; "
			 "allow that too with --allow-host %s",
			 conn->destination.url.endpoint.host, endpoint_format(&first).text);
}

static int find_destination(struct proxy_connection *conn, struct sbx_error *err)
{
	bool direct = !conn->destination.upstream;

	int r = look_up(conn, &conn->destination.url.endpoint, direct ? err : NULL);
	if (r == 0)
		r = drop_refused_addresses(conn, err);
	else if (r != -EAGAIN && !direct)
		r = 0;
	return r < 0 ? r : next_stage(conn, direct ? connect_next : find_upstream, TIMEOUT_MS);
}

void connect_to_destination(struct proxy_connection *conn)
{
	conn->connector = (struct connector){ 0 };
	next_stage(conn, find_destination,
		   conn->destination.upstream ? SHORT_TIMEOUT_MS : TIMEOUT_MS);
}

void connect_to_loopback(struct proxy_connection *conn, uint16_t port, bool inward)
{
	/* A server that was told "localhost" may have taken either. */
	conn->connector = (struct connector){
		.stage = connect_next,
		.found = { .count = 2,
			   .addresses = { address_loopback(AF_INET), address_loopback(AF_INET6) } },
		.port = port,
		.inward = inward,
	};
}

int connect_advance(struct proxy_connection *conn, struct sbx_error *err)
{
	int r;

	while ((r = conn->connector.stage(conn, err)) > 0)
		continue;
	if (r != -EAGAIN)
		connection_set_deadline(conn, 0);
	if (r == 0 && conn->caller)
		connection_count_traffic(conn);
	return r;
}

bool connect_is_still_allowed(const struct proxy_connection *conn)
{
	const struct destination *destination = &conn->destination;
	const struct connector *connector = &conn->connector;

	if (!conn->caller || !connector->stage)
		return true;
	if (!router_permits_destination(&conn->caller->router, destination))
		return false;

	/* Until the lookup has ended there are none. Those of an upstream proxy need no rule. */
	for (size_t i = 0; !destination->upstream && i < connector->found.count; i++)
		if (!router_permits_address(&conn->caller->router, destination,
					    &connector->found.addresses[i]))
			return false;
	return true;
}
