/* Reading http_proxy and no_proxy, in the forms that curl and Go both accept. */
#include <event2/http.h>
#include <openssl/evp.h>

#include "common/address.h"
#include "common/text.h"
#include "common/units.h"
#include "launcher/helpers/proxy/router.h"

#define SEPARATORS ", \t"

static char *basic_authorization(const struct url *url)
{
	bool has_password = memchr(url->user, ':', url->user_size);
	_cleanup_free_ char *escaped =
		text_format("%.*s%s", (int)url->user_size, url->user, has_password ? "" : ":");
	size_t size = 0;
	_cleanup_free_ char *plain = escaped ? evhttp_uridecode(escaped, 0, &size) : NULL;
	_cleanup_free_ char *encoded = malloc((size / 3 + 1) * 4 + 1);

	if (!plain || !encoded)
		return NULL;
	EVP_EncodeBlock((unsigned char *)encoded, (unsigned char *)plain, (int)size);
	return text_format("Basic %s", encoded);
}

int upstream_parse(const char *text, struct upstream *out)
{
	struct url url;

	if (!text)
		return 0;
	out->is_set = true;

	_cleanup_free_ char *whole =
		text_format("%s%s", strstr(text, "://") ? "" : "http://", text);
	int r = whole ? url_parse(whole, &url, NULL) : -ENOMEM;
	if (r == -ENOMEM)
		return r;
	if (r < 0 || url.tls)
		return 0;

	if (url.user && !(out->authorization = basic_authorization(&url)))
		return -ENOMEM;
	out->endpoint = url.endpoint;
	out->is_usable = true;
	return 0;
}

void upstream_clear(struct upstream *upstream)
{
	free(upstream->authorization);
	*upstream = (struct upstream){ 0 };
}

/* Unlike a rule, an entry may give an IPv6 address without its brackets. */
static bool parse_entry_host(const char *text, struct endpoint *ret)
{
	if (endpoint_parse(text, ret, NULL) >= 0)
		return true;

	_cleanup_free_ char *bracketed = text_format("[%s]", text);
	return bracketed && endpoint_parse(bracketed, ret, NULL) >= 0;
}

/* "*", a domain with all below it, an address, or ADDRESS/BITS. A host may have a port. */
static bool entry_matches(char *entry, const struct endpoint *target)
{
	const char *host = strsep(&entry, "/"), *bits_text = entry;
	struct host_rule rule = { 0 };

	if (streq(host, "*"))
		return true;
	if (!parse_entry_host(host + strspn(host, "*."), &rule.endpoint) ||
	    (rule.endpoint.port != 0 && rule.endpoint.port != target->port))
		return false;

	if (rule.endpoint.is_address) {
		unsigned width = ip_address_is_v4(&rule.endpoint.address) ? 32 : 128;
		uint64_t bits = width;

		return target->is_address &&
		       (!bits_text || parse_count(bits_text, 0, width, &bits, NULL) >= 0) &&
		       address_in_network(&target->address, &rule.endpoint.address,
					  128 - width + (unsigned)bits);
	}
	rule.endpoint.port = target->port;
	rule.subdomains = true;
	return streq(rule.endpoint.host, target->host) || host_rule_matches(&rule, target);
}

bool upstream_is_bypassed(const char *no_proxy, const struct endpoint *target)
{
	/* Through a proxy this would be another machine's loopback. */
	if (target->is_address ? address_is_loopback(&target->address)
			       : name_is_localhost(target->host))
		return true;

	while (no_proxy && *(no_proxy += strspn(no_proxy, SEPARATORS))) {
		size_t size = strcspn(no_proxy, SEPARATORS);
		_cleanup_free_ char *entry = strndup(no_proxy, size);

		if (entry && entry_matches(entry, target))
			return true;
		no_proxy += size;
	}
	return false;
}
