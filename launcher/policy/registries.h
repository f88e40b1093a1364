/* Following the package registries that the user's own settings name. */
#pragma once

#include "launcher/policy/policy.h"

/* Checks the form of a profile's "registries". docs/profiles.md describes it. */
int registries_check(const json_t *rules, struct sbx_error *err);

/*
 * Gives @policy, whose base is known, the variables and the files that the checked @rules select,
 * without their credentials. With @allow, it also allows the registries in them.
 */
int registries_follow(const json_t *rules, bool allow, struct policy *policy,
		      struct sbx_error *err);
