/*
 * The "agent" of a profile, whose keys docs/agents.md describes. A policy keeps a copy of it, with
 * three more: "name", the profile's; "key", the variable that became a secret, or null; and
 * "shares_login", which is true if it was given no key in any way.
 */
#pragma once

#include "launcher/policy/policy.h"

/* Where a command sees the directory that all sandboxes of its agent share. */
#define AGENT_LOGIN_INSIDE "/run/sbx/login"

int agent_check(const json_t *agent, struct sbx_error *err);
/* The same for a policy's copy. */
int agent_check_stored(const json_t *agent, struct sbx_error *err);

/* Makes @agent, of the profile @name, the policy's. Call it when all other options are in. */
int agent_adopt(const char *name, const json_t *agent, struct policy *policy,
		struct sbx_error *err);

/* The string at @key, or NULL. */
static inline const char *agent_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

/* The member @key of the agent's login, or NULL. */
static inline json_t *agent_login_member(const json_t *agent, const char *key)
{
	return json_object_get(json_object_get(agent, "login"), key);
}

/* False if there is no agent. */
static inline bool agent_shares_login(const struct policy *policy)
{
	return json_is_true(json_object_get(policy->agent, "shares_login"));
}

/* Adds the topmost directories, from the home, that hold the agent's files. Sets @out->failed. */
void agent_directories(const json_t *agent, struct strv *out);

/* The NAME of one of the agent's keys, which is NAME@HOST. NULL without memory. */
char *agent_key_name(const json_t *key);
