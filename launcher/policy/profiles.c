/* Finding a profile by its name, or by a host that it allows. */
#include "launcher/policy/profiles.h"

#include "common/endpoint.h"
#include "common/text.h"
#include "launcher/policy/registries.h"
#include "launcher/policy/source.h"
#include "profiles/shipped.h"

static int load_shipped(json_t **ret, struct sbx_error *err)
{
	return document_parse(SHIPPED_PROFILES, sizeof(SHIPPED_PROFILES) - 1, ret, err);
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
			 ", or add it to the config's profiles",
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

int profile_load(const struct config *config, const char *name, struct source *out,
		 json_t **registries, struct sbx_error *err)
{
	json_t *own = json_object_get(config->root, "profiles");
	_cleanup_json_ json_t *profiles = NULL;

	int r = load_shipped(&profiles, err);
	if (r < 0)
		return r;
	if (own && json_object_update(profiles, own) < 0)
		return error_oom(err);

	json_t *profile = json_object_get(profiles, name);
	if (!profile)
		return refuse_profile(profiles, name, err);
	r = take_registries(profile, registries, err);
	if (r >= 0)
		r = source_from_json(profile, TRUST_CONFIG, out, err);
	return r < 0 ? error_prefix(err, r, "the profile '%s'", name) : 0;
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
