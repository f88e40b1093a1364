/* The container engine that a policy uses, and what that engine can do. */
#pragma once

#include "launcher/policy/policy.h"

/* The engine's argv prefix, with its program as an absolute path. -ENOEXEC if there is none. */
int container_find_engine(const struct strv *configured, struct strv *out, struct sbx_error *err);

bool container_is_docker(const struct policy *policy);

/* Whether the engine maps the caller to root in the container, which init then maps back. */
bool container_is_rootless(const struct policy *policy);

/* Whether the container can join the keeper's network, as the proxy and shared ports need. */
bool container_joins_network(const struct policy *policy);
