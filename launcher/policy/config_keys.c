/* What a config may hold, and the check of a config against that. */
#include "launcher/policy/config_keys.h"

#include "common/name.h"
#include "common/text.h"
#include "launcher/policy/agent.h"
#include "launcher/policy/grants.h"
#include "launcher/policy/source.h"

static const struct config_key shell_keys[] = {
	{ "allowlist", "[]", .kind = KEY_STRINGS },
	{ "denylist_patterns", "[]", .kind = KEY_STRINGS },
	{ "default_timeout_ms", "10000", KEY_NUMBER, .least = 1, INT32_MAX },
	{ "max_timeout_ms", "30000", KEY_NUMBER, .least = 1, INT32_MAX },
	{ "max_bg_timeout_ms", "3600000", KEY_NUMBER, .least = 1, INT32_MAX },
	{ "max_output_bytes", "1048576", KEY_NUMBER, .least = 1, COMMAND_MAX_OUTPUT_LIMIT },
	{ "inherit_env", "false", .value = &value_flag },
	{ "allowed_env", "[]", .kind = KEY_STRINGS },
	{ "working_dir", "null", .kind = KEY_PATH },
	{ "max_concurrent_jobs", "16", KEY_NUMBER, .least = 1, INT32_MAX },
	{ "job_retention_secs", "3600", KEY_NUMBER, .least = 0, INT32_MAX },
	{ 0 },
};

static const struct config_key trash_keys[] = {
	{ "keep", "\"7d\"", .value = &value_duration },
	{ "size", "\"10G\"", .value = &value_size },
	{ 0 },
};

static int check_value(const struct config_key *key, const json_t *value, struct sbx_error *err)
{
	_cleanup_free_ char *text = NULL;
	json_int_t number;

	switch (key->kind) {
	case KEY_STRINGS:
		return document_check_strings(value, err);
	case KEY_NUMBER:
		if (document_whole_number(value, &number) && number >= key->least &&
		    number <= key->most)
			return 0;
		return error_set(err, -EINVAL, "expected a whole number from %lld to %lld%s",
				 (long long)key->least, (long long)key->most,
				 json_is_string(value) ? ", without quotes" : "");
	case KEY_PATH:
		if (json_is_null(value) || json_string_length(value) > 0)
			return 0;
		return error_set(err, -EINVAL, "expected a path, as a string");
	case KEY_VALUE:
		break;
	}
	int r = value_from_json(key->value, "a value", value, &text, err);
	return r < 0 ? r : value_check(key->value, text, err);
}

static int check_keys(const struct config_key *keys, const json_t *section, struct sbx_error *err)
{
	_cleanup_strv_ struct strv names = { 0 };

	for (const struct config_key *key = keys; key->name; key++) {
		const json_t *value = json_object_get(section, key->name);

		strv_add(&names, key->name);
		int r = value ? check_value(key, value, err) : 0;
		if (r < 0)
			return error_prefix(err, r, "%s", key->name);
	}
	return names.failed ? error_oom(err)
			    : document_check_object(section, strv_items(&names), err);
}

static int check_policy(const json_t *value, struct sbx_error *err)
{
	_cleanup_source_ struct source source = { 0 };

	return source_from_json(value, TRUST_CONFIG, &source, err);
}

static int check_profile(const char *name, const json_t *value, void *unused, struct sbx_error *err)
{
	const json_t *agent = json_object_get(value, "agent");
	_cleanup_json_ json_t *options = json_deep_copy(value);

	(void)name, (void)unused;
	if (!options)
		return error_oom(err);
	json_object_del(options, "agent");

	int r = agent ? agent_check(agent, err) : 0;
	return r < 0 ? r : check_policy(options, err);
}

static int check_profiles(const json_t *value, struct sbx_error *err)
{
	return document_visit_named(value, name_check, check_profile, NULL, err);
}

static int check_plugin(const char *name, const json_t *value, void *unused, struct sbx_error *err)
{
	const json_t *grants = json_object_get(value, "grants");

	(void)name, (void)unused;
	int r = document_check_object(value, (const char *const[]){ "grants", NULL }, err);
	if (r < 0 || !grants)
		return r;
	r = grants_check_form(grants, err);
	return r < 0 ? error_prefix(err, r, "grants") : 0;
}

static int check_plugins(const json_t *value, struct sbx_error *err)
{
	return document_visit_named(value, plugin_name_check, check_plugin, NULL, err);
}

static int check_engine(const json_t *value, struct sbx_error *err)
{
	int r = document_check_strings(value, err);

	if (r >= 0 && json_array_size(value) == 0)
		return error_set(err, -EINVAL, "name a program, as in [\"podman\"]");
	return r;
}

/* clang-format off */
const struct config_section config_sections[] = {
	{ "defaults", .check = check_policy },
	{ "profiles", .check = check_profiles },
	{ "plugins", .check = check_plugins },
	{ "shell", .keys = shell_keys },
	{ "trash", .keys = trash_keys },
	{ "container_engine", .check = check_engine },
	{ 0 },
};
/* clang-format on */

int config_check(const json_t *root, struct sbx_error *err)
{
	const char *names[ARRAY_SIZE(config_sections) + 1] = { 0 };
	size_t count = 0;

	for (const struct config_section *section = config_sections; section->name; section++) {
		const json_t *value = json_object_get(root, section->name);

		names[count++] = section->name;
		if (!value)
			continue;
		int r = section->keys ? check_keys(section->keys, value, err)
				      : section->check(value, err);
		if (r < 0)
			return error_prefix(err, r, "%s", section->name);
	}
	names[count] = "$schema";
	return document_check_object(root, names, err);
}

json_t *config_section(const json_t *root, const char *name)
{
	const struct config_section *section = config_sections;
	_cleanup_json_ json_t *filled = json_object();

	while (section->name && !streq(section->name, name))
		section++;
	for (const struct config_key *key = section->keys; key && key->name; key++) {
		json_t *value = json_object_get(json_object_get(root, name), key->name);

		value = value ? json_incref(value)
			      : json_loads(key->initial, JSON_DECODE_ANY, NULL);
		if (json_object_set_new(filled, key->name, value) < 0)
			return NULL;
	}
	return TAKE_PTR(filled);
}
