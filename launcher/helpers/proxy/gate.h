/* What the egress proxy lets through, and in what words. Pure functions of a request. */
#pragma once

#include "common/json.h"
#include "launcher/helpers/proxy/http.h"
#include "launcher/helpers/proxy/upstream.h"

struct secret {
	const char *token; /* in the local URL, and in the placeholder */
	struct url url;
	const char *header;
	char *value; /* with its prefix */
};

/* Starts zeroed. */
struct gate {
	json_t *orders; /* holds the strings that are not ours */
	uint16_t port;	/* our own, on the sandbox's loopback */
	struct host_rule *rules;
	size_t rule_count;
	struct secret *secrets;
	size_t secret_count;
	struct upstream plain_upstream, tunnel_upstream;
	char *no_proxy;
};

/* Reads what egress_start() sends. */
int gate_init(struct gate *out, json_t *orders, struct sbx_error *err);
void gate_clear(struct gate *gate);

/* Where one request goes. It points into the request and the gate. */
struct destination {
	struct url url;
	bool is_tunnel;			 /* CONNECT */
	const struct secret *secret;	 /* to add, or NULL */
	const struct upstream *upstream; /* to go through, or NULL */
};

/* Fills @out. A request that makes no sense is -EINVAL. With -EPERM, @out says what was refused. */
int gate_route(const struct gate *gate, const struct http_head *request, struct destination *out,
	       struct sbx_error *err);

/* Whether the host of @destination may be reached at @address. */
bool gate_permits_address(const struct gate *gate, const struct destination *destination,
			  const struct ip_address *address);

/* Whether an upstream proxy is asked for a tunnel, rather than handed the request. */
bool destination_needs_connect(const struct destination *destination);

/* These append a head to send on. */
void destination_write_connect(const struct destination *destination, struct buffer *out);
void destination_write_request(const struct destination *destination,
			       const struct http_head *request, struct buffer *out);

/* The protocol that @request asks to switch to, or NULL. */
const char *request_upgrade(const struct http_head *request);
