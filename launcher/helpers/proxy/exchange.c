/*
 * The steps of an egress session. Each request on a client's connection is routed by itself and
 * gets a connection of its own to its server, so nothing that one request leaves behind reaches
 * another host, or travels with another's secret.
 */
#include "common/platform.h"
#include "common/text.h"
#include "launcher/helpers/proxy/session.h"
#include "launcher/ipc/net.h"
#include "launcher/state/denials.h"

/* Our own answer, which ends the connection. */
static int answer(struct session *session, const char *status, const char *line)
{
	bool head_only = session->request.method && streq(session->request.method, "HEAD");

	buffer_printf(&session->down.out,
		      "HTTP/1.1 %s\r\nContent-Type: text/plain; charset=utf-8\r\n"
		      "Content-Length: %zu\r\nConnection: close\r\n\r\n",
		      status, strlen("sbx: \n") + strlen(line));
	if (!head_only)
		buffer_printf(&session->down.out, "sbx: %s\n", line);
	return session_go(session, session_farewell);
}

static int refuse(struct session *session, const char *rule, const struct sbx_error *error)
{
	struct endpoint_text target = endpoint_format(&session->destination.url.endpoint);
	const struct denial denial = { "net", "connect", target.text, rule };

	/* Before the answer, so that it is there when the command ends. */
	denials_record(session->proxy->denials, &denial);

	/* Of a refused tunnel, most clients show the status line alone. */
	_cleanup_free_ char *status =
		streq(rule, DENIAL_RULE_ALLOW_HOST)
			? text_format("403 Forbidden, needs --allow-host %s", target.text)
			: NULL;
	return answer(session, status ? status : "403 Forbidden", sbx_error_message(error));
}

static int bad_gateway(struct session *session, const char *cause)
{
	_cleanup_free_ char *line =
		text_format("cannot reach %s: %s",
			    endpoint_format(&session->destination.url.endpoint).text, cause);

	return line ? answer(session, "502 Bad Gateway", line) : -ENOMEM;
}

/* A server may answer before it has read all, and hang up. Its answer must still arrive. */
static int send_request_body(struct session *session)
{
	int r = session->up.sink_failed ? 0 : flow_move(&session->up);

	return session->up.sink_failed ? 0 : r;
}

static bool request_is_sent(const struct session *session)
{
	return http_body_is_done(&session->up.body);
}

static int end_exchange(struct session *session)
{
	if (!session->keep_alive)
		return session_go(session, session_farewell);

	channel_close(&session->server);
	flow_clear(&session->up, true);
	flow_clear(&session->down, false);
	http_head_clear(&session->request);
	return session_go(session, exchange_begin);
}

static int pass_response_body(struct session *session)
{
	int up = send_request_body(session);
	if (up < 0 && up != -EAGAIN)
		return up;

	int down = flow_move(&session->down);
	if (down == 0)
		return end_exchange(session);
	/* The client has the same framing, so a plain close tells it that the rest is missing. */
	if (down == -EPIPE && !session->down.sink_failed)
		return session_go(session, session_farewell);
	return down == -EAGAIN && up > 0 ? 1 : down;
}

static int pass_response_head(struct session *session, const struct http_head *response)
{
	const char *protocol = http_field(response, "Upgrade");
	struct buffer *out = &session->down.out;
	bool switches = response->status == 101;

	if (switches && (!protocol || !request_upgrade(&session->request)))
		return bad_gateway(session, "it switched protocols unasked");
	if (response->status == 407 && session->destination.upstream)
		return bad_gateway(session, "the host's proxy answered 407");

	buffer_printf(out, "HTTP/1.1 %d %s\r\n", response->status, response->reason);
	http_append_fields(out, response, NULL);
	if (switches) {
		buffer_printf(out, "Upgrade: %s\r\nConnection: upgrade\r\n\r\n", protocol);
		return session_go(session, session_tunnel);
	}
	if (response->status < 200) {
		buffer_append_string(out, "\r\n");
		return 1;
	}

	session->down.body = http_response_body(response, session->request.method);
	session->keep_alive = !session->request.old_version && request_is_sent(session) &&
			      !http_connection_has(&session->request, "close") &&
			      session->down.body.state != BODY_UNTIL_CLOSE;
	buffer_printf(out, "Connection: %s\r\n\r\n", session->keep_alive ? "keep-alive" : "close");
	return session_go(session, pass_response_body);
}

static int await_response(struct session *session)
{
	_cleanup_http_head_ struct http_head response = { 0 };

	int up = send_request_body(session);
	if (up == -EBADMSG)
		return answer(session, "400 Bad Request", "the request's chunks are malformed");
	if (up < 0 && up != -EAGAIN)
		return up;

	int r = flow_flush(&session->down);
	if (r < 0 && r != -EAGAIN)
		return r;
	if (r == 0)
		r = flow_read_head(&session->down, http_parse_response, &response);
	if (r == -EAGAIN)
		return up > 0 ? 1 : r;
	if (r <= 0)
		return bad_gateway(session,
				   r == 0 ? "it hung up without an answer" : errno_text(-r));
	return pass_response_head(session, &response);
}

static int reach_server(struct session *session)
{
	_cleanup_error_ struct sbx_error error = SBX_ERROR_INIT;

	int r = dial_advance(session, &error);
	if (r == -EAGAIN)
		return r;
	if (r == -EPERM)
		return refuse(session, DENIAL_RULE_PRIVATE_ADDRESS, &error);
	if (r < 0)
		return bad_gateway(session, sbx_error_message(&error));

	if (session->destination.is_tunnel) {
		buffer_append_string(&session->down.out,
				     "HTTP/1.1 200 Connection established\r\n\r\n");
		return session_go(session, session_tunnel);
	}
	destination_write_request(&session->destination, &session->request, &session->up.out);
	session->up.body = http_request_body(&session->request);
	return session_go(session, await_response);
}

int exchange_begin(struct session *session)
{
	_cleanup_error_ struct sbx_error error = SBX_ERROR_INIT;

	int r = flow_read_head(&session->up, http_parse_request, &session->request);
	if (r == -E2BIG)
		return answer(session, "431 Request Header Fields Too Large",
			      "a request's head may have 64K, in 200 fields");
	if (r == -EBADMSG)
		return answer(session, "400 Bad Request",
			      "this is not a well-formed HTTP/1 request");
	if (r <= 0)
		return r;

	r = gate_route(&session->proxy->gate, &session->request, &session->destination, &error);
	if (r == -EPERM)
		return refuse(session,
			      session->destination.secret ? DENIAL_RULE_SECRET
							  : DENIAL_RULE_ALLOW_HOST,
			      &error);
	if (r < 0)
		return answer(session, "400 Bad Request", sbx_error_message(&error));

	dial_destination(session);
	return session_go(session, reach_server);
}
