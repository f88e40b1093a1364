/*
 * Starting sbx-proxy, and what it is told. A sandbox has at most one, from when it first has a way
 * out or a port until its keeper ends.
 *
 * Its descriptor 0 is a socket, on which it gets a struct proxy_start and then a struct
 * proxy_setup. It replies once it is serving. After that, each connection to SANDBOX_PROXY_SOCKET
 * brings one request:
 *
 *   {"allow_hosts"}  replaces the rules, and cuts the connections that the new ones refuse
 *   a proxy_setup    serves one command, until the connection hangs up
 *
 * The reply to either has the cause for which there is "no_gateway", if a rule would need one.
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

/* Whether commands under @policy get the proxy variables. */
bool egress_is_needed(const struct policy *policy);

static inline bool policy_has_ports(const struct policy *policy)
{
	return policy->publish_count + policy->forward_count > 0;
}

/*
 * Returns a connection to the sandbox's proxy. If there is none, starts one by the stored policy.
 * The caller holds SANDBOX_LOCK_START.
 */
int proxy_open(const struct sbx_sandbox *sandbox, const struct keeper_link *keeper,
	       struct sbx_error *err);

/* Replaces the rules of the @proxy that proxy_open() gave. They hold by the return. */
int proxy_set_hosts(const struct sbx_sandbox *sandbox, int proxy, const struct strv *allow_hosts,
		    struct sbx_error *err);

/*
 * Has @proxy serve one command, until the last copy of that connection is closed, and sets the
 * variables that lead to it in @env. Returns the port of the loopback that they name.
 * *@ret_trust is the directory for launch_trust(), or NULL.
 */
int egress_start(const struct sbx_sandbox *sandbox, const struct keeper_link *keeper, int proxy,
		 struct strv *env, char **ret_trust, struct sbx_error *err);

/* Sets the same variables for `plan`, with port 0 and no real token. */
int egress_preview(const struct policy *policy, struct strv *env, struct sbx_error *err);

struct proxy_secret {
	char token[SECRET_TOKEN_SIZE + 1]; /* in the local URL, and in the placeholder */
	char *url, *header;
	char *value; /* with its prefix */
};

/* What comes from the environment of one caller. Starts zeroed, and owns all that it holds. */
struct proxy_setup {
	uint16_t port; /* its command's, on the sandbox's loopback; 0 without a command */
	struct proxy_secret *secrets;
	size_t secret_count;
	struct host_secrets host_secrets;
	char *authorities; /* as named_authorities() gives them, if there is any secret */
	char *http_proxy, *https_proxy, *no_proxy; /* the host's variables, or NULL */
};

void proxy_setup_clear(struct proxy_setup *setup);
/* Fills in the host's proxy variables. 0 or -ENOMEM. */
int proxy_setup_read_upstream(struct proxy_setup *setup);
/* NULL without memory. */
json_t *proxy_setup_encode(const struct proxy_setup *setup);
int proxy_setup_decode(json_t *json, struct proxy_setup *out, struct sbx_error *err);

/* Sends @request, with @fd unless that is -1, and waits some seconds for the @reply. */
int proxy_ask(const struct sbx_sandbox *sandbox, int proxy, const json_t *request, int fd,
	      struct message *reply, struct sbx_error *err);

/*
 * Makes the TCP @socket listen on 127.0.0.1:*@port, and returns it. A *@port of 0 becomes a free
 * port. Takes the socket, even on failure; a negative one is returned as the error.
 */
int listen_on_loopback(int socket, uint16_t *port);

/* A published or forwarded port. */
struct proxy_port {
	int listener;
	uint16_t target; /* on the other side's loopback */
	bool inward;	 /* the other side is the sandbox */
};

enum proxy_fd {
	PROXY_FD_KEEPER,   /* a connection to it */
	PROXY_FD_REQUESTS, /* listens at SANDBOX_PROXY_SOCKET */
	PROXY_FD_DENIALS,
	PROXY_FD_TRAFFIC,
	PROXY_FD_COUNT,
};

/* What a proxy gets of its sandbox. Starts as PROXY_START_INIT, and owns all that it holds. */
struct proxy_start {
	int fds[PROXY_FD_COUNT];
	struct frame_fds namespaces; /* to join, in order, to be in the sandbox's own network */
	struct strv allow_hosts;
	struct proxy_port *ports;
	size_t port_count;
};

/* clang-format off */
#define PROXY_START_INIT { .fds = { -1, -1, -1, -1 } }
/* clang-format on */

void proxy_start_clear(struct proxy_start *start);
/* Takes @port.listener, even on failure. 0 or -ENOMEM. */
int proxy_start_add_port(struct proxy_start *start, struct proxy_port port);
/* 0 or a negative errno. */
int proxy_start_send(int socket, const struct proxy_start *start, const struct proxy_setup *setup);
int proxy_start_receive(int socket, struct proxy_start *out, struct proxy_setup *out_setup,
			struct sbx_error *err);
