/*
 * Reaching a server: resolve its name once, drop the addresses that the gate refuses, and connect
 * to those that are left, so that no second answer can change where a checked name leads. Then ask
 * an upstream proxy for a tunnel, and start TLS, where the destination calls for them.
 *
 * An upstream proxy resolves the name for itself. We look it up too and refuse what we would have
 * refused, but go on without an answer: behind such a proxy a host often has no resolver.
 */
#include <netdb.h>

#include "common/address.h"
#include "common/platform.h"
#include "launcher/helpers/proxy/session.h"
#include "launcher/ipc/keeper.h"

enum {
	PATIENCE_MS = 30000,
	/* For an attempt that there is an alternative to. */
	SHORT_PATIENCE_MS = 2000,
};

typedef int stage_fn(struct session *session, struct sbx_error *err);

static stage_fn connect_next;

static int next_stage(struct session *session, stage_fn *stage, unsigned patience_ms)
{
	session->dial.stage = stage;
	session_set_deadline(session, patience_ms);
	return 1;
}

static int shake_hands(struct session *session, struct sbx_error *err)
{
	struct proxy *proxy = session->proxy;

	if (!session->destination.url.tls)
		return 0;
	if (session->expired)
		return error_set(err, -ETIMEDOUT, "TLS timed out");
	/* Whatever came before the handshake must not pass for the server's. */
	if (session->down.in.size > 0)
		return error_set(err, -EPROTO, "the host's proxy sent more than its answer");
	if (!proxy->tls)
		proxy->tls = tls_context_new();
	return channel_handshake(&session->server, proxy->tls, &session->destination.url.endpoint,
				 err);
}

static int await_tunnel(struct session *session, struct sbx_error *err)
{
	_cleanup_http_head_ struct http_head answer = { 0 };

	int r = session->expired ? -ETIMEDOUT : flow_flush(&session->up);
	if (r == 0)
		r = flow_read_head(&session->down, http_parse_response, &answer);
	if (r == -EAGAIN)
		return r;
	if (r <= 0)
		return error_set(err, -EPROTO, "the host's proxy gave no valid answer");
	if (answer.status / 100 != 2)
		return error_set(err, -EPROTO, "the host's proxy answered %d", answer.status);
	return next_stage(session, shake_hands, PATIENCE_MS);
}

static int attempt_failed(struct session *session, int code, struct sbx_error *err)
{
	channel_close(&session->server);
	if (session->dial.next < session->dial.found.count)
		return next_stage(session, connect_next, 0);
	return error_set(err, -EHOSTUNREACH, "%s%s",
			 session->destination.upstream ? "the host's proxy: " : "",
			 errno_text(-code));
}

static int await_connection(struct session *session, struct sbx_error *err)
{
	int r = channel_connected(&session->server);

	if (r == -EAGAIN && !session->expired)
		return r;
	if (r < 0)
		return attempt_failed(session, r == -EAGAIN ? -ETIMEDOUT : r, err);
	if (!destination_needs_connect(&session->destination))
		return next_stage(session, shake_hands, PATIENCE_MS);

	destination_write_connect(&session->destination, &session->up.out);
	return next_stage(session, await_tunnel, PATIENCE_MS);
}

static int connect_next(struct session *session, struct sbx_error *err)
{
	struct dial *dial = &session->dial;
	const struct ip_address *address = &dial->found.addresses[dial->next++];
	int family = ip_address_is_v4(address) ? AF_INET : AF_INET6;
	int socket = dial->inward ? keeper_make_socket(session->proxy->keeper, family, NULL)
				  : open_socket(family, SOCK_STREAM);

	int r = channel_open(&session->server, socket, &session->waker);
	if (r >= 0)
		r = channel_connect(&session->server, address, dial->port);
	if (r < 0)
		return attempt_failed(session, r, err);

	/* A loopback refuses at once; if it is slow, its server is busy and worth the wait. */
	bool hurry = dial->next < dial->found.count && !address_is_loopback(address);
	return next_stage(session, await_connection, hurry ? SHORT_PATIENCE_MS : PATIENCE_MS);
}

/* Fills dial.found for @host. Call it until it stops returning -EAGAIN. */
static int look_up(struct session *session, const struct endpoint *host, struct sbx_error *err)
{
	struct dial *dial = &session->dial;
	ssize_t r = 0;

	dial->port = host->port;
	dial->found = (struct resolver_answer){ .count = host->is_address,
						.addresses = { host->address } };
	if (host->is_address)
		return 0;

	if (!dial->question.is_open)
		r = channel_open(&dial->question, resolver_ask(host->host), &session->waker);
	if (r >= 0)
		r = channel_read(&dial->question, &dial->found, sizeof(dial->found));
	if (r == -EAGAIN && !session->expired)
		return -EAGAIN;

	channel_close(&dial->question);
	if (dial->found.count > 0)
		return 0;
	return error_set(err, -EHOSTUNREACH, "cannot resolve %s: %s", host->host,
			 r > 0 ? gai_strerror(dial->found.error) : "there was no answer");
}

static int find_upstream(struct session *session, struct sbx_error *err)
{
	const struct upstream *upstream = session->destination.upstream;

	if (!upstream->is_usable)
		return error_set(
			err, -EPROTO,
			"the host's proxy variables do not name an http:// proxy, the only "
			"kind that sbx can use");

	int r = look_up(session, &upstream->endpoint, err);
	return r < 0 ? r : next_stage(session, connect_next, 0);
}

static int drop_refused_addresses(struct session *session, struct sbx_error *err)
{
	struct resolver_answer *found = &session->dial.found;
	struct endpoint first = endpoint_from_address(&found->addresses[0], session->dial.port);
	size_t kept = 0;

	for (size_t i = 0; i < found->count; i++)
		if (gate_permits_address(&session->proxy->gate, &session->destination,
					 &found->addresses[i]))
			found->addresses[kept++] = found->addresses[i];
	found->count = kept;
	if (kept > 0)
		return 0;
	return error_set(err, -EPERM,
			 "refused to connect to %s: it leads to an address that is not public; "
			 "allow that too with --allow-host %s",
			 session->destination.url.endpoint.host, endpoint_format(&first).text);
}

static int find_destination(struct session *session, struct sbx_error *err)
{
	bool direct = !session->destination.upstream;

	int r = look_up(session, &session->destination.url.endpoint, direct ? err : NULL);
	if (r == 0)
		r = drop_refused_addresses(session, err);
	else if (r != -EAGAIN && !direct)
		r = 0;
	return r < 0 ? r : next_stage(session, direct ? connect_next : find_upstream, PATIENCE_MS);
}

void dial_destination(struct session *session)
{
	session->dial = (struct dial){ 0 };
	next_stage(session, find_destination,
		   session->destination.upstream ? SHORT_PATIENCE_MS : PATIENCE_MS);
}

void dial_loopback(struct session *session, uint16_t port, bool inward)
{
	/* A server that was told "localhost" may have taken either. */
	session->dial = (struct dial){
		.stage = connect_next,
		.found = { .count = 2,
			   .addresses = { address_loopback(AF_INET), address_loopback(AF_INET6) } },
		.port = port,
		.inward = inward,
	};
}

int dial_advance(struct session *session, struct sbx_error *err)
{
	int r;

	while ((r = session->dial.stage(session, err)) > 0)
		continue;
	if (r != -EAGAIN)
		session_set_deadline(session, 0);
	return r;
}
