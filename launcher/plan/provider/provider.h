/* The providers: each fills in a launch's mounts and runner for one way of isolating. */
#pragma once

#include "launcher/plan/launch.h"

/* Fills in the mounts, and the variables that follow from them. */
int plan_mounts(struct launch *launch, struct sbx_error *err);
/*
 * Fills in the runner, PWD, and the variables that the policy and @command name. Needs the launch's
 * mount_point, network_pid, proxy_port and token.
 */
int plan_finish(struct launch *launch, const struct sbx_command *command, struct sbx_error *err);

/* Whether the keeper must mount the workspace where the host's processes can see it. */
bool provider_needs_host_mount(const struct policy *policy, enum host_os os);

/* The rest is for the providers themselves. */

struct provider {
	int (*mounts)(struct launch *launch, struct sbx_error *err);
	int (*runner)(struct launch *launch, struct sbx_error *err);
};

extern const struct provider provider_bwrap, provider_seatbelt, provider_container;

/*
 * Plans a root that is made for the command. With @host_system it holds the host's system
 * directories and toolchains; without, an image brings its own.
 */
int plan_own_root(struct launch *launch, bool host_system, struct sbx_error *err);
/* Plans for a command that runs in the host's own file system. */
int plan_shared_root(struct launch *launch, struct sbx_error *err);
/* The path of sbx-init on the host. */
int plan_find_init(const struct launch *launch, char **ret, struct sbx_error *err);
