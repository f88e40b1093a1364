/*
 * The proxy's decisions. A name must fit a rule before anything resolves it, and what it resolves
 * to must be public, or an address that a rule names as well. The request that goes on is written
 * from the same parsed URL that was checked, so its Host cannot name another site.
 */
#include "launcher/helpers/proxy/gate.h"

#include <ctype.h>
#include <event2/http.h>
#include <openssl/crypto.h>
#include <strings.h>

#include "common/address.h"
#include "common/text.h"
#include "launcher/ipc/proxy.h"

static int read_secret(json_t *json, struct secret *out, struct sbx_error *err)
{
	const char *url;
	json_t *value;

	if (json_unpack(json, "{s:s,s:s,s:s,s:o}", "token", &out->token, "url", &url, "header",
			&out->header, "value", &value) < 0 ||
	    strlen(out->token) != SECRET_TOKEN_SIZE || json_read_bytes(value, &out->value) < 0 ||
	    !out->value)
		return error_set(err, -EBADMSG, "the proxy cannot read its secrets");
	return url_parse(url, &out->url, err);
}

static int read_upstream(const json_t *json, struct upstream *out)
{
	_cleanup_free_ char *text = NULL;
	int r = json_read_bytes(json, &text);

	return r < 0 ? r : upstream_parse(text, out);
}

int gate_init(struct gate *out, json_t *orders, struct sbx_error *err)
{
	json_t *rules = json_object_get(orders, "rules"),
	       *secrets = json_object_get(orders, "secrets");
	int r = 0;

	out->orders = json_incref(orders);
	out->port = (uint16_t)json_integer_value(json_object_get(orders, "port"));
	out->rules = calloc(json_array_size(rules) + 1, sizeof(*out->rules));
	out->secrets = calloc(json_array_size(secrets) + 1, sizeof(*out->secrets));
	if (!out->rules || !out->secrets ||
	    read_upstream(json_object_get(orders, "http_proxy"), &out->plain_upstream) < 0 ||
	    read_upstream(json_object_get(orders, "https_proxy"), &out->tunnel_upstream) < 0 ||
	    json_read_bytes(json_object_get(orders, "no_proxy"), &out->no_proxy) < 0)
		return error_oom(err);

	for (size_t i = 0; r >= 0 && i < json_array_size(rules); i++) {
		const char *text = json_string_value(json_array_get(rules, i));

		r = host_rule_parse(text ? text : "", &out->rules[out->rule_count++], err);
	}
	for (size_t i = 0; r >= 0 && i < json_array_size(secrets); i++)
		r = read_secret(json_array_get(secrets, i), &out->secrets[out->secret_count++],
				err);
	return r;
}

void gate_clear(struct gate *gate)
{
	for (size_t i = 0; i < gate->secret_count; i++)
		free(gate->secrets[i].value);
	free(gate->secrets);
	free(gate->rules);
	free(gate->no_proxy);
	upstream_clear(&gate->plain_upstream);
	upstream_clear(&gate->tunnel_upstream);
	json_decref(gate->orders);
	*gate = (struct gate){ 0 };
}

static bool has_rule_for(const struct gate *gate, const struct endpoint *endpoint)
{
	for (size_t i = 0; i < gate->rule_count; i++)
		if (host_rule_matches(&gate->rules[i], endpoint))
			return true;
	return false;
}

bool gate_permits_address(const struct gate *gate, const struct destination *destination,
			  const struct ip_address *address)
{
	const struct endpoint *asked = &destination->url.endpoint;
	struct endpoint found = endpoint_from_address(address, asked->port);

	/* An address that gate_route() let through was named by a rule or a secret. */
	return address_is_public(address) || streq(asked->host, found.host) ||
	       has_rule_for(gate, &found);
}

/* In constant time: on a shared loopback, the token is all that keeps other users out. */
static bool is_token(const char *text, const struct secret *secret)
{
	return strlen(text) >= SECRET_TOKEN_SIZE &&
	       CRYPTO_memcmp(text, secret->token, SECRET_TOKEN_SIZE) == 0;
}

/* A client that drops the local URL's path, as URL joining does, is known by its placeholder. */
static const struct secret *find_secret(const struct gate *gate, const struct http_head *request,
					const char **path)
{
	for (size_t i = 0; **path == '/' && i < gate->secret_count; i++) {
		if (is_token(*path + 1, &gate->secrets[i])) {
			*path += 1 + SECRET_TOKEN_SIZE;
			return &gate->secrets[i];
		}
	}
	for (size_t i = 0; i < gate->secret_count; i++) {
		const char *value = http_field(request, gate->secrets[i].header);
		const char *placeholder = value ? strstr(value, SECRET_PLACEHOLDER) : NULL;

		if (placeholder &&
		    is_token(placeholder + strlen(SECRET_PLACEHOLDER), &gate->secrets[i]))
			return &gate->secrets[i];
	}
	return NULL;
}

/* Dots within a word, as in "main...topic", are no server's way up. @path starts with a slash. */
static bool may_climb(const char *path)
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
	return decoded && strlen(decoded) == decoded_size && !may_climb(decoded) &&
	       !strcasestr(decoded, "%2e");
}

static int route_secret(const struct gate *gate, const struct http_head *request, const char *path,
			struct destination *out, struct sbx_error *err)
{
	out->secret = find_secret(gate, request, &path);
	if (!out->secret)
		return error_set(
			err, -EINVAL,
			"this is the sandbox's proxy; use it through http_proxy, or through "
			"the URL of a secret");

	out->url = out->secret->url;
	out->url.path = path;
	/* These ask the server to send the request back, with the secret in it. */
	if (strcasecmp(request->method, "TRACE") == 0 || strcasecmp(request->method, "TRACK") == 0)
		return error_set(err, -EPERM, "a secret is never sent with %s", request->method);
	if (!path_stays_below(path, out->secret->url.path))
		return error_set(err, -EPERM,
				 "this secret is sent only below %s%s; its grant's url says so",
				 url_authority(&out->url).text, out->secret->url.path);
	return 0;
}

static int route_target(const struct gate *gate, const struct http_head *request,
			struct destination *out, struct sbx_error *err)
{
	const struct endpoint *endpoint = &out->url.endpoint;
	int r;

	if (strcasecmp(request->method, "CONNECT") == 0) {
		out->is_tunnel = true;
		r = endpoint_parse(request->target, &out->url.endpoint, err);
		if (r >= 0 && endpoint->port == 0)
			r = error_set(err, -EINVAL, "CONNECT needs HOST:PORT");
	} else if (request->target[0] == '/') {
		return route_secret(gate, request, request->target, out, err);
	} else {
		r = url_parse(request->target, &out->url, err);
		/* A client that ignores NO_PROXY asks us for our own URL. */
		if (r >= 0 && streq(endpoint->host, "127.0.0.1") && endpoint->port == gate->port)
			return route_secret(gate, request, out->url.path, out, err);
	}
	if (r < 0 || has_rule_for(gate, endpoint))
		return r;

	struct endpoint_text name = endpoint_format(endpoint);
	return error_set(err, -EPERM, "refused to connect to %s; allow it with --allow-host %s",
			 name.text, name.text);
}

int gate_route(const struct gate *gate, const struct http_head *request, struct destination *out,
	       struct sbx_error *err)
{
	*out = (struct destination){ 0 };

	int r = route_target(gate, request, out, err);
	if (r < 0)
		return r;

	const struct upstream *upstream =
		out->is_tunnel || out->url.tls ? &gate->tunnel_upstream : &gate->plain_upstream;
	/* Some clients tunnel plain HTTP too, and a host may have a proxy for that alone. */
	if (!upstream->is_set && out->is_tunnel && out->url.endpoint.port != 443)
		upstream = &gate->plain_upstream;
	if (upstream->is_set && !upstream_is_bypassed(gate->no_proxy, &out->url.endpoint))
		out->upstream = upstream;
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
	const struct secret *secret = destination->secret;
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
