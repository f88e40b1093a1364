/* The files by which a command finds hosts and trusts them. Failures set mounts->failed. */
#pragma once

#include "launcher/plan/launch.h"
#include "launcher/plan/provider/show.h"
#include "launcher/policy/engine.h"

/* Where the keeper or the proxy answers queries, on the sandbox's loopback. */
#define KEEPER_RESOLVER "127.0.0.53"

/* Whether the keeper makes a network namespace, which the sandbox's commands share. */
static inline bool sandbox_has_own_network(const struct policy *policy)
{
	if (policy->net == NET_HOST || policy->provider == PROVIDER_NONE)
		return false;
	return policy->provider == PROVIDER_PROCESS || container_joins_network(policy);
}

/* Call it before /etc is shown, which may lack these files. */
void reserve_name_files(struct mount_planner *planner);

/* Adds the /etc/hosts, resolv.conf and nsswitch.conf that fit the sandbox's network. */
void show_name_files(struct mount_planner *planner);

/* Shows the certificates that the caller's variables name, and sets those variables in @env. */
void show_certificates(struct mount_planner *planner, struct strv *env);
