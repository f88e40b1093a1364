/* Finding, reading and checking the config. */
#include "launcher/policy/config.h"

#include <sys/stat.h>

#include "common/document.h"
#include "common/name.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/host/path.h"
#include "launcher/policy/grants.h"
#include "launcher/policy/source.h"

enum shell_type {
	SHELL_STRINGS,
	SHELL_NUMBER,
	SHELL_FLAG,
	SHELL_PATH,
};

static const struct shell_key {
	const char *name;
	enum shell_type type;
	json_int_t initial, least, most;
} shell_keys[] = {
	{ .name = "allowlist", .type = SHELL_STRINGS },
	{ .name = "denylist_patterns", .type = SHELL_STRINGS },
	{ "default_timeout_ms", SHELL_NUMBER, 10000, 1, INT32_MAX },
	{ "max_timeout_ms", SHELL_NUMBER, 30000, 1, INT32_MAX },
	{ "max_bg_timeout_ms", SHELL_NUMBER, 3600000, 1, INT32_MAX },
	{ "max_output_bytes", SHELL_NUMBER, COMMAND_DEFAULT_MAX_OUTPUT, 1,
	  COMMAND_MAX_OUTPUT_LIMIT },
	{ .name = "inherit_env", .type = SHELL_FLAG },
	{ .name = "allowed_env", .type = SHELL_STRINGS },
	{ .name = "working_dir", .type = SHELL_PATH },
	{ "max_concurrent_jobs", SHELL_NUMBER, 16, 1, INT32_MAX },
	{ "job_retention_secs", SHELL_NUMBER, 3600, 0, INT32_MAX },
};

static int check_shell_value(const struct shell_key *key, const json_t *value,
			     struct sbx_error *err)
{
	json_int_t number;

	switch (key->type) {
	case SHELL_STRINGS:
		return document_check_strings(value, err);
	case SHELL_NUMBER:
		if (document_whole_number(value, &number) && number >= key->least &&
		    number <= key->most)
			return 0;
		return error_set(err, -EINVAL, "expected a whole number from %lld to %lld",
				 (long long)key->least, (long long)key->most);
	case SHELL_FLAG:
		return json_is_boolean(value) ? 0
					      : error_set(err, -EINVAL, "expected true or false");
	case SHELL_PATH:
		break;
	}
	if (json_is_null(value) || json_string_length(value) > 0)
		return 0;
	return error_set(err, -EINVAL, "expected a path, as a string");
}

static int check_shell(const json_t *shell, struct sbx_error *err)
{
	const char *names[ARRAY_SIZE(shell_keys) + 1] = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(shell_keys); i++) {
		const json_t *value = json_object_get(shell, shell_keys[i].name);

		names[i] = shell_keys[i].name;
		int r = value ? check_shell_value(&shell_keys[i], value, err) : 0;
		if (r < 0)
			return error_prefix(err, r, "%s", names[i]);
	}
	return document_check_object(shell, names, err);
}

static json_t *shell_default(const struct shell_key *key)
{
	switch (key->type) {
	case SHELL_STRINGS:
		return json_array();
	case SHELL_NUMBER:
		return json_integer(key->initial);
	case SHELL_FLAG:
		return json_false();
	case SHELL_PATH:
		break;
	}
	return json_null();
}

json_t *config_shell(const struct config *config)
{
	const json_t *given = json_object_get(config->root, "shell");
	_cleanup_json_ json_t *shell = json_object();

	for (size_t i = 0; i < ARRAY_SIZE(shell_keys); i++) {
		json_t *value = json_object_get(given, shell_keys[i].name);

		value = value ? json_incref(value) : shell_default(&shell_keys[i]);
		if (json_object_set_new(shell, shell_keys[i].name, value) < 0)
			return NULL;
	}
	return TAKE_PTR(shell);
}

static int check_policy(const json_t *value, struct sbx_error *err)
{
	_cleanup_source_ struct source source = { 0 };

	return source_from_json(value, TRUST_CONFIG, &source, err);
}

static int check_profile(const char *name, const json_t *value, void *unused, struct sbx_error *err)
{
	(void)name, (void)unused;
	return check_policy(value, err);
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

int config_check(const json_t *root, struct sbx_error *err)
{
	static const struct {
		const char *key;
		int (*check)(const json_t *value, struct sbx_error *err);
	} sections[] = {
		{ "defaults", check_policy },	      { "profiles", check_profiles },
		{ "plugins", check_plugins },	      { "shell", check_shell },
		{ "container_engine", check_engine }, { "$schema", NULL },
	};
	const char *keys[ARRAY_SIZE(sections) + 1] = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		const json_t *value = json_object_get(root, sections[i].key);

		keys[i] = sections[i].key;
		int r = value && sections[i].check ? sections[i].check(value, err) : 0;
		if (r < 0)
			return error_prefix(err, r, "%s", keys[i]);
	}
	return document_check_object(root, keys, err);
}

int config_default_path(char **ret, struct sbx_error *err)
{
	const char *xdg = getenv("XDG_CONFIG_HOME");
	_cleanup_free_ char *path =
		path_join(xdg && xdg[0] == '/' ? xdg : "~/.config", "sbx/config.json");

	return path ? host_path_absolute(path, ret, err) : error_oom(err);
}

/* A dangling symlink is a config that cannot be read, and so is one that we may not look at. */
static bool is_absent(const char *path)
{
	struct stat st;

	return lstat(path, &st) < 0 && (errno == ENOENT || errno == ENOTDIR);
}

/* In another process such a path means something else, such as a command's input. */
static bool is_piped(const char *path)
{
	struct stat st;

	return streq(path, "/dev/stdin") || path_below(path, "/dev/fd") ||
	       path_below(path, "/proc") || (stat(path, &st) == 0 && S_ISFIFO(st.st_mode));
}

/* Reads config->path, or with @skip takes it for empty. */
static int config_read(struct config *config, bool skip, struct sbx_error *err)
{
	if (skip || streq(config->path, "/dev/null")) {
		config->root = json_object();
		return config->root ? 0 : error_oom(err);
	}

	int r = document_read(config->path, &config->root, err);
	if (r >= 0)
		r = config_check(config->root, err);
	/* To a caller -ENOENT would mean a missing sandbox, and -EINVAL or -EPERM a bad request. */
	if (r < 0 && r != -ENOMEM)
		r = -ENOEXEC;
	return r < 0 ? error_prefix(err, r, "the config %s", config->path) : 0;
}

int config_load(const char *path, struct config *out, struct sbx_error *err)
{
	int r = path ? host_path_absolute(path, &out->path, err)
		     : config_default_path(&out->path, err);

	return r < 0 ? r : config_read(out, !path && is_absent(out->path), err);
}

static int config_reload(const char *path, struct config *out, struct sbx_error *err)
{
	int r = host_path_absolute(path, &out->path, err);

	return r < 0 ? r : config_read(out, is_absent(path) || is_piped(path), err);
}

int config_of_policy(const struct policy *policy, struct config *out, struct sbx_error *err)
{
	const char *kept = policy->piped_grants;

	int r = config_reload(policy->config_path, out, err);
	if (r < 0 || !kept)
		return r;

	json_decref(TAKE_PTR(out->root));
	r = document_parse(kept, strlen(kept), &out->root, err);
	if (r >= 0)
		r = config_check(out->root, err);
	return r < 0 ? error_prefix(err, r, "the stored grants") : 0;
}

int config_keep_piped_grants(const struct config *config, struct policy *policy,
			     struct sbx_error *err)
{
	json_t *entry = json_object_get(json_object_get(config->root, "plugins"), policy->plugin);

	free(TAKE_PTR(policy->piped_grants));
	if (!entry || !is_piped(config->path))
		return 0;

	_cleanup_json_ json_t *kept = json_pack("{s:{s:O}}", "plugins", policy->plugin, entry);
	return json_to_text(kept, &policy->piped_grants, err);
}

void config_clear(struct config *config)
{
	free(config->path);
	json_decref(config->root);
	*config = (struct config){ 0 };
}

int config_job_retention_ms(const char *path, uint64_t *ret_ms, struct sbx_error *err)
{
	_cleanup_config_ struct config config = { 0 };

	int r = path ? config_reload(path, &config, err) : config_load(NULL, &config, err);
	if (r < 0)
		return r;

	_cleanup_json_ json_t *shell = config_shell(&config);
	if (!shell)
		return error_oom(err);
	*ret_ms = (uint64_t)json_number_value(json_object_get(shell, "job_retention_secs")) * 1000;
	return 0;
}
