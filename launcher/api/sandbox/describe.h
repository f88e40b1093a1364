/* For `inspect`. Both are NULL if memory runs out. */
#pragma once

#include "launcher/state/sandbox.h"

/* For each limit that is set, {"value", "mechanism", "exactness"}. */
json_t *limits_describe(const struct policy *policy);

/* An array of {"pid", "argv"}: the processes of the sandbox's commands, by the host's pids. */
json_t *processes_describe(const struct sbx_sandbox *sandbox);
