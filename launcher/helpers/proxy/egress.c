/*
 * The egress proxy's steps: read a request, route it, connect, and pass the response back. Each
 * request is routed by itself and gets its own socket to its server. So bytes left over from one
 * request cannot reach another host, or travel with another request's secret.
 */
#include "common/platform.h"
#include "common/text.h"
#include "launcher/helpers/proxy/proxy.h"
#include "launcher/state/denials.h"

/* Sends the proxy's own response, and then closes the connection. */
static int respond(struct proxy_connection *conn, const char *status, const char *line)
{
	bool head_only = conn->request.method && streq(conn->request.method, "HEAD");

	buffer_printf(&conn->to_client.out,
		      "HTTP/1.1 %s\r\nContent-Type: text/plain; charset=utf-8\r\n"
		      "Content-Length: %zu\r\nConnection: close\r\n\r\n",
		      status, strlen("sbx: \n") + strlen(line));
	if (!head_only)
		buffer_printf(&conn->to_client.out, "sbx: %s\n", line);
	return connection_next_step(conn, connection_finish);
}

void egress_log_refusal(const struct proxy *proxy, const struct endpoint *target, const char *rule)
{
	struct endpoint_text name = endpoint_format(target);

	denials_record(proxy->sandbox.fds[PROXY_FD_DENIALS],
		       &(struct denial){ "net", "connect", name.text, rule });
}

static int refuse(struct proxy_connection *conn, const char *rule, const struct sbx_error *error)
{
	struct endpoint_text target = endpoint_format(&conn->destination.url.endpoint);

	/* Recorded before the response, so that it is in the log when the command ends. */
	egress_log_refusal(conn->proxy, &conn->destination.url.endpoint, rule);

	/* Of a refused tunnel, most clients show the status line alone. */
	_cleanup_free_ char *status =
		streq(rule, DENIAL_RULE_ALLOW_HOST)
			? text_format("403 Forbidden, needs --allow-host %s", target.text)
			: NULL;
	return respond(conn, status ? status : "403 Forbidden", sbx_error_message(error));
}

static int bad_gateway(struct proxy_connection *conn, const char *cause)
{
	_cleanup_free_ char *line =
		text_format("cannot reach %s: %s",
			    endpoint_format(&conn->destination.url.endpoint).text, cause);

	return line ? respond(conn, "502 Bad Gateway", line) : -ENOMEM;
}

/* A server may respond and hang up before it has read the body, so ignore a failed write. */
static int send_request_body(struct proxy_connection *conn)
{
	int r = conn->to_server.sink_failed ? 0 : copier_copy_body(&conn->to_server);

	return conn->to_server.sink_failed ? 0 : r;
}

static int end_request(struct proxy_connection *conn)
{
	if (!conn->keep_alive)
		return connection_next_step(conn, connection_finish);

	async_socket_close(&conn->server);
	copier_clear(&conn->to_server, true);
	copier_clear(&conn->to_client, false);
	http_head_clear(&conn->request);
	swap_clear(&conn->swap);
	conn->connector.stage = NULL;
	return connection_next_step(conn, egress_serve_request);
}

static int pass_response_body(struct proxy_connection *conn)
{
	int up = send_request_body(conn);
	if (up < 0 && up != -EAGAIN)
		return up;

	int down = conn->swap.redactor.longest > 0 ? intercept_copy_response(conn)
						   : copier_copy_body(&conn->to_client);
	if (down == 0)
		return end_request(conn);
	/* The server hung up early. The client knows the body's length, and will notice. */
	if (down == -EPIPE && !conn->to_client.sink_failed)
		return connection_next_step(conn, connection_finish);
	return down == -EAGAIN && up > 0 ? 1 : down;
}

static int pass_response_head(struct proxy_connection *conn, const struct http_head *response)
{
	const char *protocol = http_field(response, "Upgrade");
	struct buffer *out = &conn->to_client.out;
	size_t start = out->size;
	bool switches = response->status == 101;

	if (switches && (!protocol || !request_upgrade(&conn->request)))
		return bad_gateway(conn, "it switched protocols unasked");
	if (response->status == 407 && conn->destination.upstream)
		return bad_gateway(conn, "the host's proxy answered 407");

	buffer_printf(out, "HTTP/1.1 %d %s\r\n", response->status, response->reason);
	http_append_fields(out, response, NULL);
	if (switches)
		buffer_printf(out, "Upgrade: %s\r\nConnection: upgrade\r\n\r\n", protocol);
	redactor_rewrite(&conn->swap.redactor, out, start);
	if (switches)
		return connection_next_step(conn, connection_tunnel);
	if (response->status < 200) {
		buffer_append_string(out, "\r\n");
		return 1;
	}

	conn->to_client.body = http_response_body(response, conn->request.method);
	conn->keep_alive = !conn->request.old_version && http_body_is_done(&conn->to_server.body) &&
			   !http_connection_has(&conn->request, "close") &&
			   conn->to_client.body.state != BODY_UNTIL_CLOSE;
	buffer_printf(out, "Connection: %s\r\n\r\n", conn->keep_alive ? "keep-alive" : "close");
	return connection_next_step(conn, pass_response_body);
}

static int await_response(struct proxy_connection *conn)
{
	_cleanup_http_head_ struct http_head response = { 0 };

	int up = send_request_body(conn);
	if (up == -EBADMSG)
		return respond(conn, "400 Bad Request", "the request's chunks are malformed");
	if (up < 0 && up != -EAGAIN)
		return up;

	int r = copier_flush(&conn->to_client);
	if (r < 0 && r != -EAGAIN)
		return r;
	if (r == 0)
		r = copier_read_head(&conn->to_client, http_parse_response, &response);
	if (r == -EAGAIN)
		return up > 0 ? 1 : r;
	if (r <= 0)
		return bad_gateway(conn, r == 0 ? "it hung up without an answer" : errno_text(-r));
	return pass_response_head(conn, &response);
}

static int open_tunnel(struct proxy_connection *conn, step_fn *step)
{
	buffer_append_string(&conn->to_client.out, "HTTP/1.1 200 Connection established\r\n\r\n");
	return connection_next_step(conn, step);
}

static int connect_to_server(struct proxy_connection *conn)
{
	_cleanup_error_ struct sbx_error error = SBX_ERROR_INIT;

	int r = connect_advance(conn, &error);
	if (r == -EAGAIN)
		return r;
	if (r == -EPERM)
		return refuse(conn, DENIAL_RULE_PRIVATE_ADDRESS, &error);
	if (r < 0)
		return bad_gateway(conn, sbx_error_message(&error));

	if (conn->destination.is_tunnel)
		return open_tunnel(conn, connection_tunnel);

	r = swap_request(&conn->swap, &conn->caller->setup.host_secrets, &conn->destination.url,
			 &conn->request);
	if (r < 0)
		return r;
	if (conn->has_unsure_secret && conn->swap.values.count > 0) {
		error_set(
			&error, -EPERM,
			"the running commands have different values of this host's secret, and sbx "
			"cannot tell whose request this is; end one, or use https_proxy");
		return refuse(conn, DENIAL_RULE_SECRET, &error);
	}
	destination_write_request(&conn->destination, &conn->request, &conn->to_server.out);
	conn->to_server.body = http_request_body(&conn->request);
	return connection_next_step(conn, await_response);
}

int egress_serve_request(struct proxy_connection *conn)
{
	_cleanup_error_ struct sbx_error error = SBX_ERROR_INIT;

	int r = copier_read_head(&conn->to_server, http_parse_request, &conn->request);
	if (r == -E2BIG)
		return respond(conn, "431 Request Header Fields Too Large",
			       "a request's head may have 64K, in 200 fields");
	if (r == -EBADMSG)
		return respond(conn, "400 Bad Request", "this is not a well-formed HTTP/1 request");
	if (r <= 0)
		return r;

	r = router_route(&conn->caller->router, &conn->request,
			 conn->client.tls ? &conn->intercepted : NULL, &conn->destination, &error);
	if (r == -EPERM)
		return refuse(conn,
			      conn->destination.misuses_secret ? DENIAL_RULE_SECRET
							       : DENIAL_RULE_ALLOW_HOST,
			      &error);
	if (r < 0)
		return respond(conn, "400 Bad Request", sbx_error_message(&error));

	if (intercept_is_needed(conn))
		return open_tunnel(conn, intercept_tunnel);
	connect_to_destination(conn);
	return connection_next_step(conn, connect_to_server);
}
