/* Swapping placeholders for the secrets of the host that a request goes to. It does no I/O. */
#pragma once

#include "launcher/helpers/proxy/http.h"
#include "launcher/helpers/proxy/redactor.h"
#include "launcher/ipc/host_secrets.h"

bool host_has_secret(const struct host_secrets *secrets, const struct endpoint *host);
/* Whether one placeholder stands for two values at @host. */
bool host_secrets_differ(const struct host_secrets *a, const struct host_secrets *b,
			 const struct endpoint *host);

/* What one request's swap leaves behind. Starts zeroed. */
struct swap {
	struct strv values;	  /* of the fields that were changed */
	struct redactor redactor; /* for the response */
};

/*
 * Changes the fields of @request, which then point into @swap, if @url is that of a secret's host
 * and has TLS. 0 or -ENOMEM.
 */
int swap_request(struct swap *swap, const struct host_secrets *secrets, const struct url *url,
		 struct http_head *request);
void swap_clear(struct swap *swap);
