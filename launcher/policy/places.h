/* The paths of a draft, resolved on the disk and checked against each other. */
#pragma once

#include "launcher/policy/draft.h"

/* Sets the policy's base. A fork's must stay its origin's. */
int draft_place_base(struct draft *draft, const struct policy_context *context,
		     struct sbx_error *err);

/* These need the base. */

/* Refuses a host path in a glob's place. What a fork has from @origin, which may be NULL, stays. */
int draft_check_globs(const struct draft *draft, const struct policy *origin,
		      struct sbx_error *err);
/* Adds --read and --write, and protects the config where the workspace would show it. */
int draft_place_host_paths(struct draft *draft, const char *state_dir, struct sbx_error *err);
/* Adds --native. Needs all else. */
int draft_place_natives(struct draft *draft, struct sbx_error *err);
