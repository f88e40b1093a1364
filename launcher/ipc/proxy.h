/*
 * Starting sbx-proxy, and what it is told. Its descriptor 0 is a socket, on which it gets the setup
 * as one message and then one more for each listener. It replies once it is serving, with its
 * gateway's "resolver", or with the cause for which it has "no_gateway", or with neither.
 *
 * An egress proxy serves one command, and ends when descriptor 0 hangs up. A proxy for ports
 * serves a whole sandbox, and ends with the keeper.
 */
#pragma once

#include <netinet/in.h>

#include "common/message.h"
#include "launcher/ipc/host_secrets.h"
#include "launcher/ipc/keeper.h"

/* The rules that the proxy's entries in the denial log name. */
#define DENIAL_RULE_ALLOW_HOST "allow-host"
#define DENIAL_RULE_PRIVATE_ADDRESS "private-address"
#define DENIAL_RULE_SECRET "secret"

/* Whether commands under @policy get an egress proxy. */
bool egress_is_needed(const struct policy *policy);

struct egress_link {
	uint16_t port; /* the one port of the loopback that the command needs to reach */
	char resolver[INET_ADDRSTRLEN]; /* the name server that the command is to ask, or "" */
	char *trust; /* the directory for launch_trust(), or NULL; the caller frees it */
};

/*
 * Starts one command's egress proxy on the sandbox's loopback, and sets the variables that lead to
 * it in @env. Returns a descriptor; the proxy ends when the last copy of that is closed.
 */
int egress_start(const struct sbx_sandbox *sandbox, const struct keeper_link *keeper,
		 struct strv *env, struct egress_link *ret, struct sbx_error *err);

/* Sets the same variables for `plan`, with port 0 and no real token. */
int egress_preview(const struct policy *policy, struct strv *env, struct sbx_error *err);

/*
 * Starts carrying the published and forwarded ports, until the keeper ends. Returns 1 if that takes
 * a proxy, which holds HELPER_LOCK_PORTS.
 */
int ports_start(const struct sbx_sandbox *sandbox, struct sbx_error *err);

struct proxy_secret {
	char token[SECRET_TOKEN_SIZE + 1]; /* in the local URL, and in the placeholder */
	char *url, *header;
	char *value; /* with its prefix */
};

struct proxy_listener {
	int fd;
	uint16_t target_port;  /* on the other side's loopback; 0 for the egress proxy */
	bool inward;	       /* the other side is the sandbox */
	uint16_t gateway_port; /* its own, if it is one of the gateway's; else 0 */
};

/* Starts zeroed, with an @fd of -1. It owns all that it holds. */
struct proxy_setup {
	int fd; /* the denial log for an egress proxy, else a connection to the keeper */
	struct proxy_listener *listeners;
	size_t listener_count;

	/* The rest is for an egress proxy. */
	uint16_t port; /* its own, on the sandbox's loopback; 0 in a proxy for ports */
	struct frame_fds namespaces; /* to join, in order, to be in the sandbox's own network */
	struct strv allow_hosts;
	struct proxy_secret *secrets;
	size_t secret_count;
	struct host_secrets host_secrets;
	char *authorities; /* as named_authorities() gives them, if there is any secret */
	char *http_proxy, *https_proxy, *no_proxy; /* the host's variables, or NULL */
};

void proxy_setup_clear(struct proxy_setup *setup);

/* Takes @listener.fd, even on failure. 0 or -ENOMEM. */
int proxy_setup_add(struct proxy_setup *setup, struct proxy_listener listener);

/*
 * Makes the TCP socket @listener.fd listen on 127.0.0.1:*@port, and adds it. A *@port of 0 becomes
 * a free port. Takes the socket, even on failure; a negative one is returned as the error.
 */
int proxy_setup_listen(struct proxy_setup *setup, struct proxy_listener listener, uint16_t *port);

/*
 * Starts a proxy, which is no child of ours, and sends it @setup. It keeps @lock open, which may be
 * -1. Returns our end of the socket, and its reply in the zeroed @reply.
 */
int proxy_start(const struct proxy_setup *setup, int lock, struct message *reply,
		struct sbx_error *err);
int proxy_setup_receive(int socket, struct proxy_setup *out, struct sbx_error *err);
