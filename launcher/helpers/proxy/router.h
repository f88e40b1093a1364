/* Decides where a request may go, and writes the head that is sent on. It does no I/O. */
#pragma once

#include "common/endpoint.h"
#include "launcher/helpers/proxy/http.h"
#include "launcher/ipc/proxy.h"

/* The host's own proxies, as its environment names them. */

struct upstream {
	bool is_set;
	bool is_usable; /* if not, connections fail: they must not bypass it */
	struct endpoint endpoint;
	char *authorization; /* "Basic ...", or NULL */
};

/* Fills the zeroed @out from a proxy variable's value, which may be NULL. 0 or -ENOMEM. */
int upstream_parse(const char *text, struct upstream *out);
void upstream_clear(struct upstream *upstream);

/* Whether @target is reached directly: it is the loopback, or @no_proxy (may be NULL) lists it. */
bool upstream_is_bypassed(const char *no_proxy, const struct endpoint *target);

/* Starts zeroed. */
struct router {
	const struct proxy_setup *setup;
	struct host_rule *rules;
	size_t rule_count;
	struct upstream plain_upstream, tunnel_upstream;
};

/* @setup must outlive @out, which has no rules yet. */
int router_init(struct router *out, const struct proxy_setup *setup, struct sbx_error *err);
/* After a failure it has none. */
int router_set_rules(struct router *router, const struct strv *allow_hosts, struct sbx_error *err);
void router_clear(struct router *router);

/* Where one request goes. It points into the request and the router. */
struct destination {
	struct url url;
	bool is_tunnel;			   /* CONNECT */
	const struct proxy_secret *secret; /* to add, or NULL */
	const struct upstream *upstream;   /* to go through, or NULL */
	bool misuses_secret;		   /* that is why it is refused */
};

/*
 * Fills @out. A request that makes no sense is -EINVAL. With -EPERM, @out says what was refused.
 * @within is the host of the tunnel that the request came in, or NULL.
 */
int router_route(const struct router *router, const struct http_head *request,
		 const struct endpoint *within, struct destination *out, struct sbx_error *err);

/* The same for a connection that asks for @endpoint and sends no request. 0 or -EPERM. */
int router_route_tunnel(const struct router *router, const struct endpoint *endpoint,
			struct destination *out);

/* Whether @name may be reached at any port. */
bool router_permits_name(const struct router *router, const char *name);
/* Each port at which some name may be reached, once. 0 or -ENOMEM. */
int router_list_name_ports(const struct router *router, uint16_t **ret, size_t *ret_count);

/* Whether a @destination that was routed under other rules would be now. */
bool router_permits_destination(const struct router *router, const struct destination *destination);
/* Whether the host of @destination may be reached at @address. */
bool router_permits_address(const struct router *router, const struct destination *destination,
			    const struct ip_address *address);

/* Whether an upstream proxy is asked for a tunnel, rather than handed the request. */
bool destination_needs_connect(const struct destination *destination);

/* These append a head to send on. */
void destination_write_connect(const struct destination *destination, struct buffer *out);
void destination_write_request(const struct destination *destination,
			       const struct http_head *request, struct buffer *out);

/* The protocol that @request asks to switch to, or NULL. */
const char *request_upgrade(const struct http_head *request);
