/* What an agent adds to a policy: its keys as secrets, or else the hosts of its login. */
#include "launcher/policy/agent.h"

#include "common/text.h"
#include "launcher/policy/options.h"

char *agent_key_name(const json_t *key)
{
	const char *text = json_string_value(key);

	return strndup(text, strcspn(text, "@"));
}

static int add(struct policy *policy, const char *key, const json_t *value, struct sbx_error *err)
{
	const struct option_use use = { option_by_key(key), json_string_value(value),
					.policy = policy };

	return option_apply(&use, err);
}

static bool has_secret(const struct policy *policy, const char *name)
{
	STRV_FOREACH(secret, &policy->secrets)
		if (text_after(secret, name) && secret[strlen(name)] == '@')
			return true;
	return false;
}

/* Whether an option gives the variable @name some value other than a placeholder for its host. */
static bool has_variable(const struct policy *policy, const char *name)
{
	for (size_t i = 0; i < policy->reference_count; i++)
		if (streq(policy->references[i].dest, name))
			return true;
	return strv_env_get(&policy->env, name) || strv_contains(&policy->secrets, name);
}

/* Returns 1 if the sandbox gets @key. An option that names its variable decides how. */
static int adopt_key(const json_t *key, struct policy *policy, struct sbx_error *err)
{
	_cleanup_free_ char *name = agent_key_name(key);
	if (!name)
		return error_oom(err);
	if (has_variable(policy, name))
		return 1;

	const char *value = getenv(name);
	bool is_named = has_secret(policy, name);
	if (!is_named && (!value || !*value))
		return 0;
	if (!is_named && policy->net == NET_HOST)
		return error_set(err, -EINVAL,
				 "--net host has no proxy to keep %s from the agent; drop it, or "
				 "hand the key over with --pass-env %s",
				 name, name);

	int r = is_named ? 0 : add(policy, "secret", key, err);
	if (r < 0)
		return r;
	if (!agent_text(policy->agent, "key") &&
	    json_object_set_new(policy->agent, "key", json_string(name)) < 0)
		return error_oom(err);
	return 1;
}

int agent_adopt(const char *name, const json_t *agent, struct policy *policy, struct sbx_error *err)
{
	const json_t *keys = json_object_get(agent, "keys");
	const json_t *hosts = agent_login_member(agent, "allow_host");
	bool has_key = false;
	int r = 0;

	json_decref(policy->agent);
	policy->agent = json_pack("{s:s,s:n}", "name", name, "key");
	if (json_object_update(policy->agent, (json_t *)agent) < 0)
		return error_oom(err);

	for (size_t i = 0; r >= 0 && i < json_array_size(keys); i++) {
		r = adopt_key(json_array_get(keys, i), policy, err);
		has_key |= r > 0;
	}
	if (!has_key && policy->net != NET_HOST)
		for (size_t i = 0; r >= 0 && i < json_array_size(hosts); i++)
			r = add(policy, "allow_host", json_array_get(hosts, i), err);
	if (r < 0)
		return r;

	json_t *shares = json_boolean(!has_key && json_object_get(agent, "login"));
	return json_object_set_new(policy->agent, "shares_login", shares) < 0 ? error_oom(err) : 0;
}
