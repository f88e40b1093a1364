/* Finding and reading the config. */
#include "launcher/policy/config.h"

#include <sys/stat.h>

#include "common/path.h"
#include "common/text.h"
#include "launcher/host/path.h"
#include "launcher/policy/config_keys.h"
#include "launcher/policy/policy.h"

int config_default_path(char **ret, struct sbx_error *err)
{
	return host_xdg_path("XDG_CONFIG_HOME", "~/.config", "sbx/config.json", ret, err);
}

/* A dangling symlink, or a path that we may not look at, is not absent: it fails to be read. */
static bool is_absent(const char *path)
{
	struct stat st;

	return lstat(path, &st) < 0 && (errno == ENOENT || errno == ENOTDIR);
}

/* Such a path cannot be read again: in a later process it is something else, such as its input. */
static bool is_piped(const char *path)
{
	struct stat st;

	return streq(path, "/dev/stdin") || path_below(path, "/dev/fd") ||
	       path_below(path, "/proc") || (stat(path, &st) == 0 && S_ISFIFO(st.st_mode));
}

/* Reads config->path, or with @skip takes it to be empty. */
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

	_cleanup_json_ json_t *shell = config_section(config.root, "shell");
	if (!shell)
		return error_oom(err);
	*ret_ms = (uint64_t)json_number_value(json_object_get(shell, "job_retention_secs")) * 1000;
	return 0;
}

static int read_amount(const json_t *section, const char *key, const struct value_type *type,
		       uint64_t *ret, struct sbx_error *err)
{
	_cleanup_free_ char *text = NULL;

	int r = value_from_json(type, key, json_object_get(section, key), &text, err);
	return r < 0 ? r : type->parse(text, ret, err);
}

int config_trash_limits(const char *path, struct trash_limits *ret, struct sbx_error *err)
{
	_cleanup_config_ struct config config = { 0 };

	int r = path ? config_reload(path, &config, err) : 0;
	if (r >= 0 && !json_object_get(config.root, "trash")) {
		config_clear(&config);
		r = config_load(NULL, &config, err);
	}
	if (r < 0)
		return r;

	_cleanup_json_ json_t *trash = config_section(config.root, "trash");
	if (!trash)
		return error_oom(err);
	r = read_amount(trash, "keep", &value_duration, &ret->keep_ms, err);
	return r < 0 ? r : read_amount(trash, "size", &value_size, &ret->size_bytes, err);
}
