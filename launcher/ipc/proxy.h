/* The client of sbx-proxy: starts it for a command's egress, or for a sandbox's ports. */
#pragma once

#include "launcher/state/sandbox.h"

/* The rules that the proxy's entries in the denial log name. */
#define DENIAL_RULE_ALLOW_HOST "allow-host"
#define DENIAL_RULE_PRIVATE_ADDRESS "private-address"
#define DENIAL_RULE_SECRET "secret"

/* Whether commands under @policy get an egress proxy. */
bool egress_is_needed(const struct policy *policy);

/*
 * Starts one command's egress proxy on the sandbox's loopback, and sets the variables that lead to
 * it in @env. Returns a descriptor; the proxy ends when the last copy of that is closed.
 * *@ret_port is the one port that the command needs to reach.
 */
int egress_start(const struct sbx_sandbox *sandbox, int keeper_connection, struct strv *env,
		 uint16_t *ret_port, struct sbx_error *err);

/* Sets the same variables for `plan`, with port 0 and no real token. */
int egress_preview(const struct policy *policy, struct strv *env, struct sbx_error *err);

/* Starts carrying the published and forwarded ports of a new keeper, until that ends. */
int ports_start(const struct sbx_sandbox *sandbox, struct sbx_error *err);
