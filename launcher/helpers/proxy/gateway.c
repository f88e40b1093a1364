/* Serving the gateway: its names, and the connections that are made to them. See gateway.h. */
#include "common/address.h"
#include "common/text.h"
#include "launcher/helpers/proxy/proxy.h"
#include "launcher/ipc/resolver.h"

/* An address is never given to a second name: a program may remember it for any time. */
static int address_for_name(void *data, const char *name, struct ip_address *ret)
{
	struct proxy *proxy = data;
	struct strv *names = &proxy->gateway.names;
	uint32_t index = 0;

	if (!router_permits_name(&callers_newest(proxy)->router, name))
		return resolver_refuse(proxy->sandbox.fds[PROXY_FD_DENIALS], name);
	if (proxy->no_gateway.code < 0)
		return -ENETUNREACH;
	while (index < names->count && !streq(names->items[index], name))
		index++;
	if (GATEWAY_FIRST_NAME + index >= GATEWAY_BLOCK_SIZE)
		return -ENOSPC;
	if (index == names->count && strv_add(names, name) < 0)
		return -ENOMEM;
	*ret = gateway_address(&proxy->gateway, GATEWAY_FIRST_NAME + index);
	return 0;
}

/* False if no name has the IPv4 @address. Both numbers are in network order. */
static bool find_endpoint(const struct gateway *gateway, uint32_t address, uint16_t port,
			  struct endpoint *ret)
{
	uint32_t index = ntohl(address) - gateway->block - GATEWAY_FIRST_NAME;

	if (index >= gateway->names.count ||
	    endpoint_parse(gateway->names.items[index], ret, NULL) < 0)
		return false;
	ret->port = ntohs(port);
	return ret->port != 0;
}

static void answer_query(evutil_socket_t fd, short events, void *userdata)
{
	(void)events;
	resolver_serve(fd, address_for_name, userdata);
}

static bool listens_at(const struct proxy *proxy, uint16_t port)
{
	const struct listener *listener;

	LIST_FOREACH(listener, &proxy->listeners, link)
		if (listener->gateway_port == port)
			return true;
	return false;
}

/* Nothing listens at a port that no rule has, so an attempt there is logged from its SYN. */
static void log_attempt(evutil_socket_t fd, short events, void *userdata)
{
	enum {
		DESTINATION_ADDRESS = 16,
		LEAST_IP_HEADER = 20,
		DESTINATION_PORT = 2
	};
	struct proxy *proxy = userdata;
	struct endpoint endpoint;
	uint8_t packet[64] = { 0 }; /* the longest IPv4 header, and TCP's ports */
	uint32_t address;
	uint16_t port;

	(void)events;
	if (recv(fd, packet, sizeof(packet), 0) < LEAST_IP_HEADER)
		return;
	memcpy(&address, packet + DESTINATION_ADDRESS, sizeof(address));
	memcpy(&port, packet + (size_t)(packet[0] & 0xf) * 4 + DESTINATION_PORT, sizeof(port));
	if (find_endpoint(&proxy->gateway, address, port, &endpoint) &&
	    !listens_at(proxy, endpoint.port))
		egress_log_refusal(proxy, &endpoint, DENIAL_RULE_ALLOW_HOST);
}

static int connect_to_name(struct proxy_connection *conn)
{
	int r = connect_advance(conn, NULL);

	if (r == -EPERM)
		egress_log_refusal(conn->proxy, &conn->destination.url.endpoint,
				   DENIAL_RULE_PRIVATE_ADDRESS);
	return r < 0 ? r : connection_next_step(conn, connection_tunnel);
}

int gateway_serve_connection(struct proxy_connection *conn)
{
	struct sockaddr_in own = { 0 };
	struct endpoint endpoint;

	if (getsockname(conn->client.fd, (struct sockaddr *)&own, &(socklen_t){ sizeof(own) }) < 0)
		return negative_errno();
	if (!find_endpoint(&conn->proxy->gateway, own.sin_addr.s_addr, own.sin_port, &endpoint))
		return -EHOSTUNREACH;

	int r = router_route_tunnel(&conn->caller->router, &endpoint, &conn->destination);
	if (r < 0) {
		egress_log_refusal(conn->proxy, &endpoint, DENIAL_RULE_ALLOW_HOST);
		return r;
	}
	conn->has_unsure_secret = !callers_agree(conn->caller, &endpoint);
	if (intercept_is_needed(conn))
		return connection_next_step(conn, intercept_tunnel);
	connect_to_destination(conn);
	return connection_next_step(conn, connect_to_name);
}

static int watch(struct proxy *proxy, int fd, event_callback_fn callback, struct event **ret)
{
	*ret = event_new(proxy->base, fd, EV_READ | EV_PERSIST, callback, proxy);
	if (!*ret || evutil_make_socket_nonblocking(fd) < 0)
		return -ENOMEM;
	return event_add(*ret, NULL) < 0 ? -ENOMEM : 0;
}

void gateway_start(struct proxy *proxy)
{
	struct gateway *gateway = &proxy->gateway;

	if (proxy->sandbox.namespaces.count == 0)
		return;

	int r = gateway_open(&proxy->sandbox.namespaces, gateway, &proxy->no_gateway);
	if ((gateway->resolver >= 0 &&
	     watch(proxy, gateway->resolver, answer_query, &proxy->queries) < 0) ||
	    (r >= 0 && watch(proxy, gateway->attempts, log_attempt, &proxy->attempts) < 0))
		error_oom(&proxy->no_gateway);
}

/* A port that no rule has any more stays open, and each connection to it is refused and logged. */
int gateway_follow_rules(struct proxy *proxy, const struct router *router, struct sbx_error *err)
{
	_cleanup_free_ uint16_t *ports = NULL;
	size_t count = 0;

	if (router_list_name_ports(router, &ports, &count) < 0)
		return error_oom(err);
	if (count > 0 && proxy->no_gateway.code < 0)
		return error_set(err, proxy->no_gateway.code, "%s",
				 sbx_error_message(&proxy->no_gateway));

	for (size_t i = 0; proxy->gateway.attempts >= 0 && i < count; i++) {
		if (listens_at(proxy, ports[i]))
			continue;

		int fd = gateway_listen(&proxy->gateway, ports[i], err);
		if (fd < 0)
			return fd;
		if (!listener_new(proxy, fd, (struct listener){ .gateway_port = ports[i] }))
			return error_oom(err);
	}
	return 0;
}

void gateway_stop(struct proxy *proxy)
{
	if (proxy->queries)
		event_free(proxy->queries);
	if (proxy->attempts)
		event_free(proxy->attempts);
	sbx_error_clear(&proxy->no_gateway);
	closep(&proxy->gateway.child);
	closep(&proxy->gateway.resolver);
	closep(&proxy->gateway.attempts);
	strv_clear(&proxy->gateway.names);
}
