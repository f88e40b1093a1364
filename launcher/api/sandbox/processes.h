/* The processes of a sandbox's commands, for `inspect`. */
#pragma once

#include "launcher/state/sandbox.h"

/* An array of {"pid", "argv"}, with the host's pids. NULL if memory runs out. */
json_t *processes_describe(const struct sbx_sandbox *sandbox);
