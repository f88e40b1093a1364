/*
 * A tunnel to a secret's host is not passed on. The proxy ends the client's TLS itself, and then
 * serves each request inside like any other, with a verified connection of its own to that host.
 * The tunnel's host alone decides where they go: no name that the client sends later is used.
 */
#include "common/text.h"
#include "launcher/helpers/proxy/proxy.h"

enum {
	HANDSHAKE_MS = 30000,
	/* A server that is silent for this long has paused; see redactor.h. */
	PAUSE_MS = 100,
};

int intercept_set_up(struct proxy *proxy, const struct proxy_setup *setup, json_t *reply,
		     struct sbx_error *err)
{
	struct authority *authority = &proxy->authority;
	_cleanup_buffer_ struct buffer store = { 0 };

	if (setup->host_secrets.count == 0)
		return 0;

	int r = authority->pem ? 0 : authority_init(authority, &setup->host_secrets, err);
	if (r < 0)
		return r;

	_cleanup_free_ char *extra =
		text_format("%s%s", authority->pem, setup->authorities ? setup->authorities : "");
	if (extra)
		java_store_make(extra, &store);
	if (!extra || store.failed ||
	    json_object_set_new(reply, REPLY_AUTHORITY, json_string(authority->pem)) < 0 ||
	    json_object_set_new(reply, REPLY_JAVA_STORE, json_binary(store.data, store.size)) < 0)
		return error_oom(err);
	return 0;
}

bool intercept_is_needed(const struct proxy_connection *conn)
{
	return conn->destination.is_tunnel &&
	       host_has_secret(&conn->caller->setup.host_secrets, &conn->destination.url.endpoint);
}

static int shake_hands(struct proxy_connection *conn)
{
	int r = conn->expired ? -ETIMEDOUT : async_socket_accept_tls(&conn->client);

	if (r == -EAGAIN)
		return r;
	/* A reset could overtake the alert that tells the client why. */
	if (r < 0)
		return 0;
	connection_set_deadline(conn, 0);
	return connection_next_step(conn, egress_serve_request);
}

int intercept_tunnel(struct proxy_connection *conn)
{
	int r = copier_flush(&conn->to_client);
	if (r < 0)
		return r;

	conn->intercepted = conn->destination.url.endpoint;
	r = async_socket_begin_tls(
		&conn->client, authority_answer_for(&conn->proxy->authority, &conn->intercepted),
		&conn->to_server.in);
	if (r < 0)
		return r;
	copier_clear(&conn->to_server, false);
	http_head_clear(&conn->request);
	connection_set_deadline(conn, HANDSHAKE_MS);
	return connection_next_step(conn, shake_hands);
}

int intercept_copy_response(struct proxy_connection *conn)
{
	struct copier *copier = &conn->to_client;

	copier->redactor = &conn->swap.redactor;
	int r = copier_copy_body(copier);
	if (r != -EAGAIN || copier->out.size > 0) {
		connection_set_deadline(conn, 0);
		return r;
	}

	/* It waits for the server. */
	if (conn->expired)
		copier_pass_redacted(copier, REDACTOR_PAUSED);
	else if (!evtimer_pending(conn->deadline, NULL))
		connection_set_deadline(conn, PAUSE_MS);
	return copier->out.size > 0 || copier->out.failed ? 1 : r;
}
