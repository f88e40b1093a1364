/* The files of a project that an open sandbox does not get: untracked .env and the like. */
#pragma once

#include "fs/tree/rules.h"
#include "launcher/policy/policy.h"

/* Adds them to the @rules of a workspace, if @policy is open. It reads the repository's index. */
int project_secrets_add(struct rules *rules, const struct policy *policy, struct sbx_error *err);

/* Gives one notice if such files lie near the top of the base. */
void project_secrets_announce(const struct policy *policy, const struct reporter *reporter);
