/* What an egress proxy is told of the secrets that name a host, and what it answers. */
#pragma once

#include "launcher/policy/secrets.h"
#include "launcher/state/placeholders.h"

struct proxy_host_secret {
	struct host_secret secret;
	char *placeholder, *value;
};

/* Starts zeroed. It owns all that it holds. */
struct host_secrets {
	struct proxy_host_secret *items;
	size_t count;
};

/* Fills @out from the caller's variables, and sets the placeholders in @env. */
int host_secrets_collect(const struct sandbox_spec *spec, struct host_secrets *out,
			 struct strv *env, struct sbx_error *err);
void host_secrets_clear(struct host_secrets *secrets);

json_t *host_secrets_to_json(const struct host_secrets *secrets);
/* 0 or -EBADMSG. */
int host_secrets_from_json(json_t *json, struct host_secrets *out);

/* The keys of the reply, if there are such secrets. */
#define REPLY_AUTHORITY "authority"   /* the certificate of the sandbox's own, as PEM */
#define REPLY_JAVA_STORE "java_store" /* all that a command is to trust, in Java's format */

/*
 * Calls trust_write() for the proxy's @reply and the caller's @authorities. Gives the directory, or
 * NULL if the reply has no authority.
 */
int host_secrets_write_trust(const struct sandbox_spec *spec, const json_t *reply,
			     const char *authorities, char **ret, struct sbx_error *err);
