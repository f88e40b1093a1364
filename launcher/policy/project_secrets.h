/* The files of a project that an open sandbox does not get: untracked .env and the like. */
#pragma once

#include "fs/tree/rules.h"
#include "launcher/policy/policy.h"

/* Adds them to the @rules of a workspace, if @policy is open. It reads the repository's index. */
int project_secrets_add(struct rules *rules, const struct policy *policy, struct sbx_error *err);

/*
 * The same in two steps, for a keeper that is already confined and cannot read the index. The verb
 * calls this, which adds to @out the tracked files that have a secret's name. It returns 1 if one
 * of those would be withheld: only a new keeper can do that.
 */
int project_secrets_list_tracked(const struct policy *policy, struct strv *out,
				 struct sbx_error *err);
/* The keeper calls this with that list. It leaves *@ret alone if @policy hides nothing. */
int project_secrets_make_check(const struct policy *policy, const struct strv *tracked,
			       struct path_check *ret, struct sbx_error *err);

/* Gives one notice if such files lie near the top of the base. */
void project_secrets_announce(const struct policy *policy, const struct reporter *reporter);
