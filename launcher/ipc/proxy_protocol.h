/*
 * What sbx-proxy is told when it starts. Its descriptor 0 is a socket, on which it gets the setup
 * as one message and then one more for each listener. It replies once it is serving.
 *
 * An egress proxy serves one command, and ends when descriptor 0 hangs up. A proxy for ports
 * serves a whole sandbox, and ends with the keeper.
 */
#pragma once

#include <stdint.h>

#include "common/error.h"
#include "common/strv.h"

/* What the sandbox has in place of a secret: this, then the token. */
#define SECRET_PLACEHOLDER "sbx-placeholder-"

enum {
	SECRET_TOKEN_SIZE = 32,
};

struct proxy_secret {
	char token[SECRET_TOKEN_SIZE + 1]; /* in the local URL, and in the placeholder */
	char *url, *header;
	char *value; /* with its prefix */
};

struct proxy_listener {
	int fd;
	uint16_t target_port; /* on the other side's loopback; 0 for the egress proxy */
	bool inward;	      /* the other side is the sandbox */
};

/* Starts zeroed, with an @fd of -1. It owns all that it holds. */
struct proxy_setup {
	int fd; /* the denial log for an egress proxy, else a connection to the keeper */
	struct proxy_listener *listeners;
	size_t listener_count;

	/* The rest is for an egress proxy. */
	uint16_t port; /* its own, on the sandbox's loopback; 0 in a proxy for ports */
	struct strv allow_hosts;
	struct proxy_secret *secrets;
	size_t secret_count;
	char *http_proxy, *https_proxy, *no_proxy; /* the host's variables, or NULL */
};

void proxy_setup_clear(struct proxy_setup *setup);

/*
 * Makes the TCP socket @listener.fd listen on 127.0.0.1:*@port, and adds it. A *@port of 0 becomes
 * a free port. Takes the socket, even on failure; a negative one is returned as the error.
 */
int proxy_setup_listen(struct proxy_setup *setup, struct proxy_listener listener, uint16_t *port);

/* Starts a proxy, which is no child of ours, and sends it @setup. Returns our end of the socket. */
int proxy_start(const struct proxy_setup *setup, struct sbx_error *err);
int proxy_setup_receive(int socket, struct proxy_setup *out, struct sbx_error *err);
