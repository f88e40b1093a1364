/* Host names, addresses, ports and URLs, parsed into one form so that they can be compared. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"
#include "common/strv.h"

enum {
	HOST_NAME_LIMIT = 253,
	HTTP_PORT = 80,
	HTTPS_PORT = 443,
};

/* An IPv4 address is held in its mapped form, ::ffff:a.b.c.d, so each address has one value. */
struct ip_address {
	uint8_t bytes[16];
};

struct ip_address ip_address_from_v4(const void *bytes);
bool ip_address_is_v4(const struct ip_address *address);

struct endpoint {
	char host[HOST_NAME_LIMIT + 1]; /* lower case, without brackets or a final dot */
	bool is_address;
	struct ip_address address;
	uint16_t port; /* 0 if none was given */
};

/*
 * Reads HOST[:PORT]. A spelling that a resolver might take for an address ("0x7f.1", "2130706433")
 * is neither a name nor an address.
 */
int endpoint_parse(const char *text, struct endpoint *ret, struct sbx_error *err);
struct endpoint endpoint_from_address(const struct ip_address *address, uint16_t port);

struct endpoint_text {
	char text[HOST_NAME_LIMIT + sizeof("*.[]:65535")];
};

struct endpoint_text endpoint_format(const struct endpoint *endpoint);

/* "localhost" and the names below it, which always stand for one's own loopback. */
bool name_is_localhost(const char *name);

int parse_port(const char *text, uint16_t *ret, struct sbx_error *err);

/* Without a port, a rule stands for 80 and 443. */
struct host_rule {
	struct endpoint endpoint;
	bool subdomains; /* every name below the host, and not the host itself */
};

int host_rule_parse(const char *text, struct host_rule *ret, struct sbx_error *err);
struct endpoint_text host_rule_format(const struct host_rule *rule);
bool host_rule_matches(const struct host_rule *rule, const struct endpoint *endpoint);
/* Whether @rule matches the host @name, in lower case, at any port. */
bool host_rule_has_name(const struct host_rule *rule, const char *name);
/* The same for a list of rules as text. */
bool host_list_has_name(const struct strv *rules, const char *name);
/* Whether @wide matches all that @narrow does. */
bool host_rule_covers(const struct host_rule *wide, const struct host_rule *narrow);

/* An http or https URL. Its parts point into the text that it was read from. */
struct url {
	bool tls;
	const char *user; /* "NAME:PASSWORD", or NULL */
	size_t user_size;
	struct endpoint endpoint; /* always with a port */
	const char *path;	  /* "", or from the "/", "?" or "#" on */
};

/* An error never repeats the URL's password. */
int url_parse(const char *text, struct url *ret, struct sbx_error *err);
/* What a Host header says of @url: the port is left out where the scheme implies it. */
struct endpoint_text url_authority(const struct url *url);
