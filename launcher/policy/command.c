/* The variables that a command starts with: the policy's, inherited ones, then its own. */
#include "launcher/policy/command.h"

#include "launcher/policy/environment.h"
#include "launcher/policy/grants.h"

int policy_apply_env(const struct policy *policy, struct strv *env, struct sbx_error *err)
{
	_cleanup_config_ struct config config = { 0 };

	int r = config_of_policy(policy, &config, err);
	if (r >= 0)
		r = grants_check(&config, policy, err);
	if (r < 0)
		return r;
	return environment_apply(&policy->env, policy->references, policy->reference_count, env,
				 err);
}

/* The variable that holds a secret's value stays outside, whatever is inherited. */
static int inherit_variables(const struct strv *names, const struct policy *policy,
			     struct strv *env, struct sbx_error *err)
{
	_cleanup_config_ struct config config = { 0 };
	_cleanup_strv_ struct strv inside = { 0 }, withheld = { 0 };

	int r = policy->secrets.count > 0 ? config_of_policy(policy, &config, err) : 0;
	if (r >= 0)
		r = secret_variables(&config, policy, &inside, &withheld, err);
	if (r < 0)
		return r;

	STRV_FOREACH(name, names) {
		const char *value = strv_contains(&withheld, name) ? NULL : getenv(name);

		if (value && !strv_env_get(env, name) && strv_env_set(env, name, value) < 0)
			return error_oom(err);
	}
	return 0;
}

int command_apply_env(const struct sbx_command *command, const struct policy *policy,
		      struct strv *env, struct sbx_error *err)
{
	if (command->is_internal)
		return environment_apply(&policy->env, NULL, 0, env, err);

	int r = policy_apply_env(policy, env, err);
	if (r >= 0 && command->inherited.count > 0)
		r = inherit_variables(&command->inherited, policy, env, err);
	if (r < 0)
		return r;
	return environment_apply(&command->env, command->references, command->reference_count, env,
				 err);
}
