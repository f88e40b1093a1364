/* What safety_find_host_tool() needs to know of a sandbox's base, outside an apply. */
#pragma once

#include "fs/change/safety.h"
#include "launcher/state/sandbox.h"

struct host_tools {
	struct safety_check check;
	char *hooks_path;
};

/* clang-format off */
#define HOST_TOOLS_INIT { .check.root_fd = -1 }
/* clang-format on */

/* @out needs clearing even after a failure. */
int host_tools_open(const struct sandbox_spec *spec, struct host_tools *out, struct sbx_error *err);
void host_tools_clear(struct host_tools *tools);
