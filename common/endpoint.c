/* Reading and comparing host names, address literals and URLs. Nothing here asks a resolver. */
#include "common/endpoint.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <strings.h>
#include <sys/socket.h>

#include "common/text.h"
#include "common/units.h"

enum {
	LABEL_LIMIT = 63,
};

static const uint8_t v4_prefix[12] = { [10] = 0xff, [11] = 0xff };

struct ip_address ip_address_from_v4(const void *bytes)
{
	struct ip_address address;

	memcpy(address.bytes, v4_prefix, sizeof(v4_prefix));
	memcpy(address.bytes + sizeof(v4_prefix), bytes, 4);
	return address;
}

bool ip_address_is_v4(const struct ip_address *address)
{
	return memcmp(address->bytes, v4_prefix, sizeof(v4_prefix)) == 0;
}

struct endpoint endpoint_from_address(const struct ip_address *address, uint16_t port)
{
	struct endpoint endpoint = { .is_address = true, .address = *address, .port = port };

	if (ip_address_is_v4(address))
		inet_ntop(AF_INET, address->bytes + sizeof(v4_prefix), endpoint.host,
			  sizeof(endpoint.host));
	else
		inet_ntop(AF_INET6, address->bytes, endpoint.host, sizeof(endpoint.host));
	return endpoint;
}

int parse_port(const char *text, uint16_t *ret, struct sbx_error *err)
{
	uint64_t port;

	if (parse_count(text, 1, UINT16_MAX, &port, NULL) < 0)
		return error_set(err, -EINVAL, "'%s' is not a port; use a number from 1 to 65535",
				 text);
	*ret = (uint16_t)port;
	return 0;
}

static bool label_is_number(const char *label)
{
	const char *hex = text_after(label, "0x");

	return hex ? hex[strspn(hex, "0123456789abcdef")] == '\0'
		   : label[strspn(label, "0123456789")] == '\0';
}

static bool host_name_is_valid(const char *name)
{
	for (const char *label = name;;) {
		size_t size = strspn(label, "abcdefghijklmnopqrstuvwxyz0123456789-_");

		if (size == 0 || size > LABEL_LIMIT)
			return false;
		if (label[size] != '.')
			return label[size] == '\0' && !label_is_number(label);
		label += size + 1;
	}
}

static bool host_parse(const char *text, size_t size, bool v6, struct endpoint *out)
{
	struct ip_address address;
	uint8_t v4[4];

	if (!v6 && size > 0 && text[size - 1] == '.')
		size--;
	if (size > HOST_NAME_LIMIT)
		return false;
	for (size_t i = 0; i < size; i++)
		out->host[i] = ascii_lower(text[i]);

	if (v6) {
		if (strchr(out->host, '%') || inet_pton(AF_INET6, out->host, address.bytes) != 1)
			return false;
	} else if (inet_pton(AF_INET, out->host, v4) == 1) {
		address = ip_address_from_v4(v4);
	} else {
		return host_name_is_valid(out->host);
	}
	*out = endpoint_from_address(&address, 0);
	return true;
}

int endpoint_parse(const char *text, struct endpoint *ret, struct sbx_error *err)
{
	struct endpoint endpoint = { 0 };
	bool bracketed = text[0] == '[';
	const char *host = text + bracketed;
	size_t size = strcspn(host, bracketed ? "]" : ":");
	bool closed = !bracketed || host[size] == ']';
	const char *rest = host + size + (bracketed && closed);

	if (!closed || (*rest && *rest != ':') || !host_parse(host, size, bracketed, &endpoint))
		return error_set(err, -EINVAL,
				 "'%s' is not a host; write it as example.com, example.com:8080, "
				 "192.0.2.1 or [2001:db8::1], in ASCII",
				 text);
	if (*rest) {
		int r = parse_port(rest + 1, &endpoint.port, err);
		if (r < 0)
			return r;
	}
	*ret = endpoint;
	return 0;
}

struct endpoint_text host_rule_format(const struct host_rule *rule)
{
	const struct endpoint *endpoint = &rule->endpoint;
	bool v6 = endpoint->is_address && !ip_address_is_v4(&endpoint->address);
	const char *start = rule->subdomains ? "*." : v6 ? "[" : "";
	struct endpoint_text out;

	int size = snprintf(out.text, sizeof(out.text), "%s%s%s", start, endpoint->host,
			    v6 ? "]" : "");
	if (endpoint->port)
		snprintf(out.text + size, sizeof(out.text) - (size_t)size, ":%u", endpoint->port);
	return out;
}

struct endpoint_text endpoint_format(const struct endpoint *endpoint)
{
	return host_rule_format(&(struct host_rule){ .endpoint = *endpoint });
}

int host_rule_parse(const char *text, struct host_rule *ret, struct sbx_error *err)
{
	const char *domain = text_after(text, "*.");
	struct host_rule rule = { .subdomains = domain != NULL };
	const char *host = domain ? domain : text;

	if (strchr(text, '/'))
		return error_set(err, -EINVAL,
				 "'%s' is not a host; give HOST[:PORT], with no scheme or path",
				 text);
	if (strchr(host, '*'))
		return error_set(err, -EINVAL,
				 "'%s' is not a host; a wildcard is written *.example.com", text);

	int r = endpoint_parse(host, &rule.endpoint, err);
	if (r < 0)
		return r;
	if (rule.subdomains && rule.endpoint.is_address)
		return error_set(err, -EINVAL, "'%s' is not a host; an address takes no wildcard",
				 text);
	*ret = rule;
	return 0;
}

static bool name_is_below(const char *name, const char *domain)
{
	size_t size = strlen(name), domain_size = strlen(domain);

	return size > domain_size && name[size - domain_size - 1] == '.' &&
	       text_ends_with(name, domain);
}

bool name_is_localhost(const char *name)
{
	return streq(name, "localhost") || name_is_below(name, "localhost");
}

bool host_rule_has_name(const struct host_rule *rule, const char *name)
{
	return rule->subdomains ? name_is_below(name, rule->endpoint.host)
				: streq(name, rule->endpoint.host);
}

bool host_list_has_name(const struct strv *rules, const char *name)
{
	struct host_rule rule = { 0 };

	STRV_FOREACH(text, rules)
		if (host_rule_parse(text, &rule, NULL) >= 0 && host_rule_has_name(&rule, name))
			return true;
	return false;
}

bool host_rule_covers(const struct host_rule *wide, const struct host_rule *narrow)
{
	const struct endpoint *outer = &wide->endpoint, *inner = &narrow->endpoint;
	bool implied = outer->port == 0 && (inner->port == HTTP_PORT || inner->port == HTTPS_PORT);

	if (outer->port != inner->port && !implied)
		return false;
	if (streq(outer->host, inner->host))
		return wide->subdomains == narrow->subdomains;
	return wide->subdomains && !inner->is_address && name_is_below(inner->host, outer->host);
}

bool host_rule_matches(const struct host_rule *rule, const struct endpoint *endpoint)
{
	return host_rule_covers(rule, &(struct host_rule){ .endpoint = *endpoint });
}

int url_parse(const char *text, struct url *ret, struct sbx_error *err)
{
	const char *after_tls = text_after_any_case(text, "https://");
	const char *start = after_tls ? after_tls : text_after_any_case(text, "http://");
	struct url url = { .tls = after_tls != NULL };

	if (!start)
		return error_set(err, -EINVAL, "the URL must start with http:// or https://");

	const char *host = start;
	url.path = start + strcspn(start, "/?#");
	for (const char *at = start; at < url.path; at++) {
		if (*at != '@')
			continue;
		url.user = start;
		url.user_size = (size_t)(at - start);
		host = at + 1;
	}

	_cleanup_free_ char *authority = strndup(host, (size_t)(url.path - host));
	if (!authority)
		return error_oom(err);
	if (endpoint_parse(authority, &url.endpoint, NULL) < 0)
		return error_set(err, -EINVAL, "the URL has no valid host and port");
	if (url.endpoint.port == 0)
		url.endpoint.port = url.tls ? HTTPS_PORT : HTTP_PORT;
	*ret = url;
	return 0;
}

struct endpoint_text url_authority(const struct url *url)
{
	struct endpoint endpoint = url->endpoint;

	if (endpoint.port == (url->tls ? HTTPS_PORT : HTTP_PORT))
		endpoint.port = 0;
	return endpoint_format(&endpoint);
}
