/* From a policy to a launch plan. A provider looks at the host, and changes nothing. */
#pragma once

#include "launcher/plan/mounts.h"
#include "launcher/policy/command.h"
#include "launcher/state/sandbox.h"

/* Where init stands in a root that is made for a command. */
#define INIT_INSIDE "/run/sbx/init"

/* What only a live keeper and proxy can tell. `plan` has stand-ins. */
struct launch_site {
	const char *mount_point;
	pid_t network_pid;   /* a process in the sandbox's network namespace, or 0 */
	uint16_t proxy_port; /* 0: none */
	const char *token;   /* unique to this command */
};

/* Starts zeroed, but for the first three fields. */
struct launch_plan {
	const struct sandbox_spec *spec;
	enum host_os os;
	bool preview; /* nothing will run, so nothing need be installed */

	struct mount_list mounts;
	struct strv env;
	struct strv notes;

	struct strv runner; /* the argv that ends in init */
	struct strv runner_env;
	/* For a container: a directory in the sandbox's, and what the supervisor makes in it. */
	char *launch_dir;
	struct mount_list staged;
	char *profile; /* Seatbelt's */

	const char *workspace; /* as the command sees it */
	bool assemble_root;    /* the supervisor builds the mounts at SANDBOX_MOUNT_POINT */
};

/* The part that needs no keeper: mounts and environment. */
int plan_view(struct launch_plan *plan, struct sbx_error *err);
/* The rest. */
int plan_runner(struct launch_plan *plan, const struct launch_site *site, struct sbx_error *err);
/* Adds what the policy and @command name to the environment. @cwd is from the workspace's root. */
int plan_environment(struct launch_plan *plan, const struct sbx_command *command, const char *cwd,
		     struct sbx_error *err);
/* --cwd as a normalized path from the workspace's root, by its text alone. */
int plan_cwd(const struct sandbox_spec *spec, const struct sbx_command *command, char **ret,
	     struct sbx_error *err);
void launch_plan_clear(struct launch_plan *plan);

/* A whole plan with stand-ins, and its report. */
int plan_preview(struct launch_plan *plan, const struct sbx_command *command, char **ret_json,
		 struct sbx_error *err);

bool provider_needs_host_mount(const struct policy *policy, enum host_os os);
/* One row for each way to launch. */
struct provider {
	int (*view)(struct launch_plan *plan, struct sbx_error *err);
	int (*runner)(struct launch_plan *plan, const struct launch_site *site,
		      struct sbx_error *err);
};

extern const struct provider provider_bwrap, provider_seatbelt, provider_container, provider_none;

/* For the providers. */

/*
 * The view of a root that is made for the command. With @host_system it holds the host's system
 * directories and toolchains; without, an image brings its own.
 */
int plan_own_root(struct launch_plan *plan, bool host_system, struct sbx_error *err);
/* The view of a command that runs in the host's own file system. */
int plan_shared_root(struct launch_plan *plan, struct sbx_error *err);
/* The path of sbx-init on the host. */
int plan_find_init(const struct launch_plan *plan, char **ret, struct sbx_error *err);
