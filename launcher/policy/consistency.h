/* The checks of a policy as a whole, after all sources are merged. */
#pragma once

#include "launcher/policy/config.h"
#include "launcher/policy/policy.h"

/* Refuses what is not granted or contradictory, and derives `enforce` and the container engine. */
int policy_make_consistent(struct policy *policy, const struct config *config,
			   const struct policy_context *context, struct sbx_error *err);

/* Forgets allowed hosts, and published and forwarded ports. */
void policy_drop_network_rules(struct policy *policy);
