/* For `inspect`. Both are NULL if memory runs out. */
#pragma once

#include "launcher/sandbox/sandbox.h"

/* In the lock file, a command's supervisor holds this number plus the pid of its init. */
enum {
	SANDBOX_LOCK_FIRST_INIT = 1 << 16,
};

/* For each limit that is set, {"value", "mechanism", "exactness"}. */
json_t *limits_describe(const struct policy *policy);

/* An array of {"pid", "argv"}: the processes of the sandbox's commands, by the host's pids. */
json_t *processes_describe(const struct sbx_sandbox *sandbox);
