/*
 * The sandbox's own certificate authority, under which the proxy answers for a secret's host.
 * Its key is only in the proxy's memory, and it is valid only for the hosts that have a secret.
 */
#pragma once

#include <openssl/ssl.h>

#include "launcher/ipc/host_secrets.h"

/* Starts zeroed. */
struct authority {
	EVP_PKEY *key;
	X509 *certificate;
	char *pem; /* of that */
	SSL_CTX *context;
	EVP_PKEY *host_key;
};

int authority_init(struct authority *out, const struct host_secrets *secrets,
		   struct sbx_error *err);
void authority_clear(struct authority *authority);

/* The server's side of one connection to @host. NULL on failure. */
SSL *authority_answer_for(const struct authority *authority, const struct endpoint *host);

/* Fills the empty @out with a store of the system's authorities, and the @extra ones in PEM. */
void java_store_make(const char *extra, struct buffer *out);
