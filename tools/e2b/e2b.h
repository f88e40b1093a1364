/*
 * E2B's protocol, as a front end of `serve`. It has two halves on one address: a REST API for
 * sandboxes, opened by the server's token, and each sandbox's own API for commands and files,
 * opened by that sandbox's access token. Most of the second is Connect, an RPC protocol, with JSON.
 */
#pragma once

#include "tools/http/access.h"
#include "tools/http/http.h"

struct e2b;

/* Checks the templates, and starts to enforce timeouts, also of an earlier server's sandboxes. */
int e2b_open(struct service *service, const struct access *access, struct e2b **ret,
	     struct sbx_error *err);
/* Once all requests have ended: ends every command, and keeps the sandboxes. */
void e2b_close(struct e2b *e2b);
DEFINE_CLEANUP(struct e2b *, e2b_close)

struct e2b_counts {
	size_t running, paused; /* sandboxes */
	size_t processes;	/* commands and watchers */
};

int e2b_count(struct e2b *e2b, struct e2b_counts *ret, struct sbx_error *err);

/* As an http_admit_fn. False, with nothing done, if the path is none of E2B's. */
bool e2b_admit(struct e2b *e2b, struct http_request *request);
