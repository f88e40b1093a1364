/* The two forms of --secret: NAME, which a grant describes, and NAME@HOST[:PORT]. */
#pragma once

#include <string.h>

#include "common/endpoint.h"
#include "launcher/policy/policy.h"

static inline bool secret_names_host(const char *text)
{
	return strchr(text, '@') != NULL;
}

struct host_secret {
	char *name;
	struct endpoint host; /* always with a port */
};

/* Fills the zeroed @out from NAME@HOST[:PORT]. */
int host_secret_parse(const char *text, struct host_secret *out, struct sbx_error *err);
void host_secret_clear(struct host_secret *secret);

#define _cleanup_host_secret_ _cleanup_(host_secret_clear)

/* Adds a value of --secret, and allows the host that it names. */
int policy_add_secret(struct policy *policy, const char *text, bool untrusted,
		      struct sbx_error *err);
bool policy_has_host_secret(const struct policy *policy);

/* The caller's variable @source, for the secret @name, if a header can carry it. */
int secret_lookup(const char *name, const char *source, const char **ret, struct sbx_error *err);
