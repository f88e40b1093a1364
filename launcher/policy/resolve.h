/*
 * The steps of policy_resolve() after all sources are merged. Call them in the order given here.
 * @given holds the settings of all sources, in the order that they applied.
 */
#pragma once

#include "launcher/policy/config.h"
#include "launcher/policy/source.h"

/* Not a step: forgets allowed hosts, and published and forwarded ports. */
void policy_drop_network_rules(struct policy *policy);

/* Sets the base from --base, --rev and --empty. A fork's must stay its origin's. */
int policy_resolve_base(struct policy *policy, const struct source *given,
			const struct policy_context *context, struct sbx_error *err);
/* Refuses what is not granted or contradictory, and derives `enforce` and the container engine. */
int policy_make_consistent(struct policy *policy, const struct config *config,
			   const struct policy_context *context, struct sbx_error *err);
/* Refuses a host path that was given as a glob. */
int policy_check_globs(const struct policy *policy, const struct source *given,
		       struct sbx_error *err);
/* Adds --read, --write and --overlay, and protects the config where the workspace would show it. */
int policy_resolve_host_paths(struct policy *policy, const struct source *given,
			      const char *state_dir, struct sbx_error *err);
/* Adds --native, and refuses one in which a rule could not hold. */
int policy_resolve_natives(struct policy *policy, const struct source *given,
			   struct sbx_error *err);
