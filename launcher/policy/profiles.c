/* Finding a profile by its name, or by a host that it allows. */
#include "launcher/policy/profiles.h"

#include "common/endpoint.h"
#include "common/text.h"
#include "launcher/policy/agent.h"
#include "launcher/policy/registries.h"
#include "launcher/policy/source.h"
#include "profiles/shipped.h"

static int load_shipped(json_t **ret, struct sbx_error *err)
{
	return document_parse(SHIPPED_PROFILES, sizeof(SHIPPED_PROFILES) - 1, ret, err);
}

/* The config's replace shipped ones. */
static int load_all(const struct config *config, json_t **ret, struct sbx_error *err)
{
	json_t *own = json_object_get(config->root, "profiles");

	int r = load_shipped(ret, err);
	return r >= 0 && own && json_object_update(*ret, own) < 0 ? error_oom(err) : r;
}

static int refuse_profile(json_t *profiles, const char *name, struct sbx_error *err)
{
	_cleanup_strv_ struct strv names = { 0 };
	const char *known;
	json_t *value;

	json_object_foreach(profiles, known, value)
		strv_add(&names, known);

	const char *nearest = text_nearest(name, strv_items(&names));
	if (nearest)
		return error_set(err, -EINVAL, "there is no profile '%s'; did you mean '%s'?", name,
				 nearest);
	return error_set(err, -EINVAL,
			 "there is no profile '%s'; use one of " SHIPPED_PROFILE_NAMES
			 ", " SHIPPED_AGENT_NAMES ", or add it to the config's profiles",
			 name);
}

static int take_registries(json_t *profile, json_t **registries, struct sbx_error *err)
{
	json_t *rules = json_object_get(profile, "registries");

	int r = rules ? registries_check(rules, err) : 0;
	if (r < 0 || !rules)
		return r;
	if (!*registries)
		*registries = json_array();
	if (json_array_extend(*registries, rules) < 0)
		return error_oom(err);
	json_object_del(profile, "registries");
	return 0;
}

static int take_agent(json_t *profile, const char *name, struct profile_extras *extras,
		      struct sbx_error *err)
{
	json_t *agent = json_object_get(profile, "agent");

	int r = agent ? agent_check(agent, err) : 0;
	if (r < 0 || !agent)
		return r;
	if (extras->agent && !streq(extras->agent_name, name))
		return error_set(err, -EINVAL, "a sandbox has one agent, and this one has '%s'",
				 extras->agent_name);
	if (text_replace(&extras->agent_name, name) < 0)
		return error_oom(err);
	json_decref(extras->agent);
	extras->agent = json_incref(agent);
	json_object_del(profile, "agent");
	return 0;
}

void profile_extras_clear(struct profile_extras *extras)
{
	json_decref(extras->registries);
	json_decref(extras->agent);
	free(extras->agent_name);
}

int profile_load(const struct config *config, const char *name, struct source *out,
		 struct profile_extras *extras, struct sbx_error *err)
{
	_cleanup_json_ json_t *profiles = NULL;

	int r = load_all(config, &profiles, err);
	if (r < 0)
		return r;
	if (!json_object_get(profiles, name))
		return refuse_profile(profiles, name, err);

	_cleanup_json_ json_t *profile = json_deep_copy(json_object_get(profiles, name));
	r = profile ? take_registries(profile, &extras->registries, err) : error_oom(err);
	if (r >= 0)
		r = take_agent(profile, name, extras, err);
	if (r >= 0)
		r = source_from_json(profile, TRUST_CONFIG, out, err);
	return r < 0 ? error_prefix(err, r, "the profile '%s'", name) : 0;
}

/* The program of the agent that @profile has, itself or by a profile that it names; or NULL. */
static const char *program_of(const json_t *profiles, const json_t *profile, unsigned depth)
{
	const char *program = agent_text(json_object_get(profile, "agent"), "program");
	const json_t *named = json_object_get(profile, "profile");
	size_t count = json_is_string(named) ? 1 : json_array_size(named);

	for (size_t i = 0; !program && depth < PROFILE_DEPTH_LIMIT && i < count; i++) {
		const json_t *name = json_is_string(named) ? named : json_array_get(named, i);

		program = program_of(profiles, json_object_get(profiles, json_string_value(name)),
				     depth + 1);
	}
	return program;
}

int profiles_list(const struct config *config, json_t **ret, struct sbx_error *err)
{
	const json_t *own = json_object_get(config->root, "profiles");
	_cleanup_json_ json_t *profiles = NULL, *list = json_array();
	const char *name;
	json_t *profile;

	int r = load_all(config, &profiles, err);
	if (r < 0)
		return r;
	json_object_foreach(profiles, name, profile) {
		json_t *row = json_pack("{s:s,s:s,s:s?}", "name", name, "source",
					json_object_get(own, name) ? "config" : "shipped", "agent",
					program_of(profiles, profile, 0));

		if (json_array_append_new(list, row) < 0)
			return error_oom(err);
	}
	*ret = TAKE_PTR(list);
	return 0;
}

static bool allows(const json_t *profile, struct endpoint endpoint)
{
	const json_t *hosts = json_object_get(profile, "allow_host");
	bool any_port = endpoint.port == 0;
	struct host_rule rule;

	for (size_t i = 0; i < json_array_size(hosts); i++) {
		if (host_rule_parse(json_string_value(json_array_get(hosts, i)), &rule, NULL) < 0)
			continue;
		if (any_port)
			endpoint.port = rule.endpoint.port ? rule.endpoint.port : 443;
		if (host_rule_matches(&rule, &endpoint))
			return true;
	}
	return false;
}

char *profile_with_host(const char *host)
{
	_cleanup_json_ json_t *profiles = NULL;
	struct endpoint endpoint;
	const char *name;
	json_t *profile;

	if (endpoint_parse(host, &endpoint, NULL) < 0 || load_shipped(&profiles, NULL) < 0)
		return NULL;
	json_object_foreach(profiles, name, profile)
		if (allows(profile, endpoint))
			return strdup(name);
	return NULL;
}
