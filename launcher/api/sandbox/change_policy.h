/* Changing the policy of a sandbox that exists. */
#pragma once

#include "launcher/state/sandbox.h"

/* Returns 1 if it changed @policy, 0 if there was nothing to do, or a negative errno. */
typedef int policy_change(struct policy *policy, const void *userdata, struct sbx_error *err);

/*
 * Makes @change to the stored policy, and gives the handle the result, so no other thread may be
 * using that. The keeper goes by the policy that it was started with, so it is stopped. If a
 * command is running, this refuses in the name of @verb and changes nothing.
 */
int sandbox_change_policy(struct sbx_sandbox *sandbox, const char *verb, policy_change *change,
			  const void *userdata, struct sbx_error *err);

/* Tells what @sandbox, which was closed, no longer gets. */
void announce_withheld(const struct sbx_sandbox *sandbox, bool had_caches);
