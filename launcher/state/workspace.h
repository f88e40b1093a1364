/* Opening a sandbox's workspace: the only code that turns a spec into a base, rules and a tree. */
#pragma once

#include <stdbool.h>

#include "launcher/state/sandbox.h"

struct tree;

/* A writer must hold SANDBOX_LOCK_WRITER. A reader sees the changes made so far, at any time. */
int sandbox_open_tree(const struct sandbox_spec *spec, bool writable, struct tree **ret,
		      struct sbx_error *err);
