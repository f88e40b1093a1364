/* Setting up the home of a sandbox that has an agent. */
#pragma once

#include "launcher/state/sandbox.h"

/*
 * Gives it the user's settings and the agent's login, if it has an agent. @origin is the sandbox
 * from which its home has just been copied, or NULL.
 */
int agent_set_up_home(const struct sbx_sandbox *sandbox, const struct sandbox_spec *origin,
		      struct sbx_error *err);
