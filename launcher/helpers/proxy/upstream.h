/* The host's own proxies, as its environment names them. */
#pragma once

#include "common/endpoint.h"

struct upstream {
	bool is_set;
	bool is_usable; /* if not, connections fail: they must not bypass it */
	struct endpoint endpoint;
	char *authorization; /* "Basic ...", or NULL */
};

/* Fills the zeroed @out from a proxy variable's value, which may be NULL. 0 or -ENOMEM. */
int upstream_parse(const char *text, struct upstream *out);
void upstream_clear(struct upstream *upstream);

/* Whether @target is reached directly, given the value of NO_PROXY (may be NULL). */
bool upstream_is_bypassed(const char *no_proxy, const struct endpoint *target);
