/* What the container provider tells others. */
#pragma once

#include "launcher/policy/policy.h"

/* In a sandbox's directory, each command in a container has a directory of this prefix. */
#define LAUNCH_DIR_PREFIX "launch-"
/* In that: where init calls, and {"argv", "env"} of what removes the container. */
#define LAUNCH_CONTROL "control"
#define LAUNCH_CLEAN_UP "clean-up.json"

/* The engine's argv prefix, with its program as an absolute path. -ENOEXEC if there is none. */
int container_find_engine(const struct policy *policy, struct strv *out, struct sbx_error *err);

bool container_is_docker(const struct policy *policy);
/* Whether the caller is root inside, until init has given it its own ids. */
bool container_is_rootless(const struct policy *policy);
/* Whether the container can join the keeper's network, as the proxy and shared ports need. */
bool container_joins_network(const struct policy *policy);

/* Removes the launch directory @name. With @force, first the container that it stands for. */
void container_remove_launch(int sandbox_dir_fd, const char *name, bool force);
/* The same for each that a dead supervisor has left. */
void container_remove_leftovers(int sandbox_dir_fd);
