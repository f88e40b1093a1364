/* The container engine that a policy uses, and what that engine can do. */
#pragma once

#include "launcher/policy/policy.h"

/* The engine's argv prefix, with its program as an absolute path. -ENOEXEC if there is none. */
int container_find_engine(const struct strv *configured, struct strv *out, struct sbx_error *err);

bool container_is_docker(const struct strv *configured);

#define CURE_ALLOW_OTHER "add the line 'user_allow_other' to /etc/fuse.conf, or use rootless docker"

/*
 * Finds out whether the engine maps the caller to root in the container, which init then maps back.
 * docker's daemon is asked. -EACCES if that is root's, and the workspace may not let root in.
 */
int container_examine_engine(const struct strv *configured, bool *ret_rootless,
			     struct sbx_error *err);

/* Whether the workspace's mount is to let root in, for a daemon that may be root's. */
bool container_admits_root(const struct policy *policy);
/* Fails if the workspace would have to, and may not. A mount cannot be changed later. */
int container_check_mount(const struct policy *policy, struct sbx_error *err);

/* Whether the container can join the keeper's network, as the proxy and shared ports need. */
bool container_joins_network(const struct policy *policy);
