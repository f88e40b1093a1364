/* The checks of a policy as a whole, once every source has spoken. */
#pragma once

#include "launcher/policy/config.h"
#include "launcher/policy/policy.h"

int policy_settle(struct policy *policy, const struct config *config,
		  const struct policy_context *context, struct sbx_error *err);

/* Forgets allowed hosts, and published and forwarded ports. */
void policy_drop_network_rules(struct policy *policy);
