/*
 * The proxy's decisions. A name must fit a rule before anything resolves it, and what it resolves
 * to must be public, or an address that a rule names as well. The request that goes on is written
 * from the same parsed URL that was checked, so its Host cannot name another host.
 */
#include "launcher/helpers/proxy/router.h"

#include <ctype.h>
#include <event2/http.h>
#include <openssl/crypto.h>
#include <strings.h>

#include "common/address.h"
#include "common/text.h"
#include "launcher/helpers/proxy/swap.h"

int router_set_rules(struct router *router, const struct strv *allow_hosts, struct sbx_error *err)
{
	int r = 0;

	free(router->rules);
	router->rule_count = 0;
	router->rules = calloc(allow_hosts->count + 1, sizeof(*router->rules));
	if (!router->rules)
		return error_oom(err);

	for (size_t i = 0; r >= 0 && i < allow_hosts->count; i++)
		r = host_rule_parse(allow_hosts->items[i], &router->rules[i], err);
	if (r >= 0)
		router->rule_count = allow_hosts->count;
	return r;
}

int router_init(struct router *out, const struct proxy_setup *setup, struct sbx_error *err)
{
	out->setup = setup;
	if (upstream_parse(setup->http_proxy, &out->plain_upstream) < 0 ||
	    upstream_parse(setup->https_proxy, &out->tunnel_upstream) < 0)
		return error_oom(err);
	return 0;
}

void router_clear(struct router *router)
{
	free(router->rules);
	upstream_clear(&router->plain_upstream);
	upstream_clear(&router->tunnel_upstream);
	*router = (struct router){ 0 };
}

static bool has_rule_for(const struct router *router, const struct endpoint *endpoint)
{
	for (size_t i = 0; i < router->rule_count; i++)
		if (host_rule_matches(&router->rules[i], endpoint))
			return true;
	return false;
}

bool router_permits_name(const struct router *router, const char *name)
{
	for (size_t i = 0; i < router->rule_count; i++)
		if (host_rule_has_name(&router->rules[i], name))
			return true;
	return false;
}

static void add_port(uint16_t *ports, size_t *count, uint16_t port)
{
	for (size_t i = 0; i < *count; i++)
		if (ports[i] == port)
			return;
	ports[(*count)++] = port;
}

int router_list_name_ports(const struct router *router, uint16_t **ret, size_t *ret_count)
{
	uint16_t *ports = calloc(router->rule_count + 2, sizeof(*ports));
	size_t count = 0;

	if (!ports)
		return -ENOMEM;
	for (size_t i = 0; i < router->rule_count; i++) {
		const struct endpoint *endpoint = &router->rules[i].endpoint;

		if (endpoint->is_address)
			continue;
		add_port(ports, &count, endpoint->port ? endpoint->port : HTTP_PORT);
		add_port(ports, &count, endpoint->port ? endpoint->port : HTTPS_PORT);
	}
	*ret = ports;
	*ret_count = count;
	return 0;
}

bool router_permits_destination(const struct router *router, const struct destination *destination)
{
	return destination->secret || has_rule_for(router, &destination->url.endpoint);
}

bool router_permits_address(const struct router *router, const struct destination *destination,
			    const struct ip_address *address)
{
	const struct endpoint *asked = &destination->url.endpoint;
	struct endpoint found = endpoint_from_address(address, asked->port);

	/* An address that router_route() let through was named by a rule or a secret. */
	return address_is_public(address) || streq(asked->host, found.host) ||
	       has_rule_for(router, &found);
}

/* In constant time: on a shared loopback, the token is all that keeps other users out. */
static bool is_token(const char *text, const struct proxy_secret *secret)
{
	return strlen(text) >= SECRET_TOKEN_SIZE &&
	       CRYPTO_memcmp(text, secret->token, SECRET_TOKEN_SIZE) == 0;
}

/* By the token that starts *@path, else by the placeholder: URL joining drops that token. */
static const struct proxy_secret *find_secret(const struct proxy_setup *setup,
					      const struct http_head *request, const char **path)
{
	for (size_t i = 0; **path == '/' && i < setup->secret_count; i++) {
		if (is_token(*path + 1, &setup->secrets[i])) {
			*path += 1 + SECRET_TOKEN_SIZE;
			return &setup->secrets[i];
		}
	}
	for (size_t i = 0; i < setup->secret_count; i++) {
		const char *value = http_field(request, setup->secrets[i].header);
		const char *placeholder = value ? strstr(value, SECRET_PLACEHOLDER) : NULL;

		if (placeholder &&
		    is_token(placeholder + strlen(SECRET_PLACEHOLDER), &setup->secrets[i]))
			return &setup->secrets[i];
	}
	return NULL;
}

/* Whether @path, which starts with a slash, has ".." other than in a word ("main...topic"). */
static bool has_dot_dot(const char *path)
{
	for (const char *at = path; (at = strstr(at, ".."));) {
		const char *before = at - 1;

		at += strspn(at, ".");
		if (!isalnum((unsigned char)*before) || !isalnum((unsigned char)*at))
			return true;
	}
	return false;
}

/* Whether @path stays below @root, whichever way the server decodes it. */
static bool path_stays_below(const char *path, const char *root)
{
	size_t size = strlen(root);

	while (size > 0 && root[size - 1] == '/')
		size--;
	if (strncmp(path, root, size) != 0 || !strchr("/?", path[size]))
		return false;
	if (size == 0)
		return true;

	_cleanup_free_ char *rest = strndup(path + size, strcspn(path + size, "?"));
	size_t decoded_size = 0;
	_cleanup_free_ char *decoded = rest ? evhttp_uridecode(rest, 0, &decoded_size) : NULL;
	return decoded && strlen(decoded) == decoded_size && !has_dot_dot(decoded) &&
	       !strcasestr(decoded, "%2e");
}

static int route_secret(const struct router *router, const struct http_head *request,
			const char *path, struct destination *out, struct sbx_error *err)
{
	out->secret = find_secret(router->setup, request, &path);
	if (!out->secret)
		return error_set(
			err, -EINVAL,
			"this is the sandbox's proxy; use it through http_proxy, or through "
			"the URL of a secret");

	int r = url_parse(out->secret->url, &out->url, err);
	if (r < 0)
		return r;

	const char *granted_path = out->url.path;
	out->url.path = path;
	out->misuses_secret = !path_stays_below(path, granted_path);
	if (out->misuses_secret)
		return error_set(err, -EPERM,
				 "this secret is sent only below %s%s; its grant's url says so",
				 url_authority(&out->url).text, granted_path);
	return 0;
}

static bool names_host(const char *text, const struct endpoint *host)
{
	struct endpoint named;

	return endpoint_parse(text, &named, NULL) >= 0 && streq(named.host, host->host) &&
	       (named.port == 0 || named.port == host->port);
}

/* One server may answer for many hosts, so a request that names another is not sent to it. */
static int route_within(const struct http_head *request, const struct endpoint *host,
			struct destination *out, struct sbx_error *err)
{
	struct url url = { .tls = true, .endpoint = *host, .path = request->target };
	const char *named = http_field(request, "Host");

	int r = request->target[0] == '/' ? 0 : url_parse(request->target, &url, err);
	if (r < 0)
		return r;
	out->url = (struct url){ .tls = true, .endpoint = *host, .path = url.path };
	out->misuses_secret = !url.tls || !names_host(endpoint_format(&url.endpoint).text, host) ||
			      (named && !names_host(named, host));
	if (out->misuses_secret)
		return error_set(err, -EPERM,
				 "this connection is for %s, which has a secret; it carries no "
				 "request for another host",
				 endpoint_format(host).text);
	return 0;
}

static int route_target(const struct router *router, const struct http_head *request,
			const struct endpoint *within, struct destination *out,
			struct sbx_error *err)
{
	const struct endpoint *endpoint = &out->url.endpoint;
	int r;

	if (within) {
		r = route_within(request, within, out, err);
	} else if (strcasecmp(request->method, "CONNECT") == 0) {
		out->is_tunnel = true;
		r = endpoint_parse(request->target, &out->url.endpoint, err);
		if (r >= 0 && endpoint->port == 0)
			r = error_set(err, -EINVAL, "CONNECT needs HOST:PORT");
	} else if (request->target[0] == '/') {
		return route_secret(router, request, request->target, out, err);
	} else {
		r = url_parse(request->target, &out->url, err);
		/* A client that ignores NO_PROXY asks us for our own URL. */
		if (r >= 0 && streq(endpoint->host, "127.0.0.1") &&
		    endpoint->port == router->setup->port)
			return route_secret(router, request, out->url.path, out, err);
	}
	if (r < 0 || has_rule_for(router, endpoint))
		return r;

	struct endpoint_text name = endpoint_format(endpoint);
	return error_set(err, -EPERM, "refused to connect to %s; allow it with --allow-host %s",
			 name.text, name.text);
}

static void choose_upstream(const struct router *router, struct destination *out)
{
	const struct upstream *upstream =
		out->is_tunnel || out->url.tls ? &router->tunnel_upstream : &router->plain_upstream;

	/* Some clients tunnel plain HTTP too, and a host may have a proxy for that alone. */
	if (!upstream->is_set && out->is_tunnel && out->url.endpoint.port != HTTPS_PORT)
		upstream = &router->plain_upstream;
	if (upstream->is_set && !upstream_is_bypassed(router->setup->no_proxy, &out->url.endpoint))
		out->upstream = upstream;
}

/* These ask the server to send the request back, or to pass it on, with the secret in it. */
static bool would_reveal_secret(const struct router *router, const char *method,
				const struct destination *destination)
{
	const struct url *url = &destination->url;

	if (strcasecmp(method, "TRACE") != 0 && strcasecmp(method, "TRACK") != 0 &&
	    strcasecmp(method, "CONNECT") != 0)
		return false;
	return destination->secret ||
	       (url->tls && host_has_secret(&router->setup->host_secrets, &url->endpoint));
}

int router_route(const struct router *router, const struct http_head *request,
		 const struct endpoint *within, struct destination *out, struct sbx_error *err)
{
	*out = (struct destination){ 0 };

	int r = route_target(router, request, within, out, err);
	if (r < 0)
		return r;
	out->misuses_secret = would_reveal_secret(router, request->method, out);
	if (out->misuses_secret)
		return error_set(err, -EPERM, "a secret is never sent with %s", request->method);
	choose_upstream(router, out);
	return 0;
}

int router_route_tunnel(const struct router *router, const struct endpoint *endpoint,
			struct destination *out)
{
	*out = (struct destination){ .url.endpoint = *endpoint, .is_tunnel = true };
	if (!has_rule_for(router, endpoint))
		return -EPERM;
	choose_upstream(router, out);
	return 0;
}

bool destination_needs_connect(const struct destination *destination)
{
	return destination->upstream && (destination->is_tunnel || destination->url.tls);
}

static void write_credentials(const struct upstream *upstream, struct buffer *out)
{
	if (upstream->authorization)
		buffer_printf(out, "Proxy-Authorization: %s\r\n", upstream->authorization);
}

void destination_write_connect(const struct destination *destination, struct buffer *out)
{
	struct endpoint_text name = endpoint_format(&destination->url.endpoint);

	buffer_printf(out, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", name.text, name.text);
	write_credentials(destination->upstream, out);
	buffer_append_string(out, "\r\n");
}

const char *request_upgrade(const struct http_head *request)
{
	return http_connection_has(request, "upgrade") ? http_field(request, "Upgrade") : NULL;
}

void destination_write_request(const struct destination *destination,
			       const struct http_head *request, struct buffer *out)
{
	bool to_proxy = destination->upstream && !destination_needs_connect(destination);
	struct endpoint_text authority = url_authority(&destination->url);
	const struct proxy_secret *secret = destination->secret;
	const char *upgrade = request_upgrade(request);
	const char *path = destination->url.path;

	buffer_printf(out, "%s ", request->method);
	if (to_proxy)
		buffer_printf(out, "http://%s", authority.text);
	buffer_printf(out, "%s%.*s HTTP/1.%d\r\nHost: %s\r\n", path[0] == '/' ? "" : "/",
		      (int)strcspn(path, "#"), path, !request->old_version, authority.text);

	http_append_fields(out, request, secret ? secret->header : NULL);
	if (secret)
		buffer_printf(out, "%s: %s\r\n", secret->header, secret->value);
	if (to_proxy)
		write_credentials(destination->upstream, out);
	if (upgrade)
		buffer_printf(out, "Upgrade: %s\r\n", upgrade);
	buffer_printf(out, "Connection: %s\r\n\r\n", upgrade ? "upgrade" : "close");
}
