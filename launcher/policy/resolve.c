/*
 * From options to a policy. The sources are applied to the policy in this order:
 *
 *   the config's defaults, or for a fork its origin's policy
 *   the caller's own options
 *   the manifest, then each request: untrusted, so they come last and can only tighten the rest
 *
 * A trusted source's profiles go just before it. Options that name paths wait until all sources
 * are in, since they depend on the base. Then the whole is checked.
 */
#include <inttypes.h>
#include <sys/stat.h>

#include "common/name.h"
#include "common/path.h"
#include "common/text.h"
#include "fs/layer/table.h"
#include "launcher/host/path.h"
#include "launcher/policy/agent.h"
#include "launcher/policy/boundary.h"
#include "launcher/policy/config_keys.h"
#include "launcher/policy/profiles.h"
#include "launcher/policy/registries.h"
#include "launcher/policy/resolve.h"

enum {
	/* How much of the base's name goes into the name of its home. */
	PROJECT_NAME_SIZE = 24,
};

struct resolution {
	const struct sbx_options *options;
	const struct policy_context *context;
	bool for_server; /* of serve or mcp, where the allowlist restricts a manifest too */
	struct config config;
	struct source given; /* every setting that has been applied */
	struct policy *policy;
	bool home_is_shipped; /* a shipped profile was the last to name the home */
	struct profile_extras extras;
	bool hosts_dropped; /* --net host came after the profiles */
};

static void resolution_clear(struct resolution *resolution)
{
	config_clear(&resolution->config);
	source_clear(&resolution->given);
	policy_free(resolution->policy);
	profile_extras_clear(&resolution->extras);
}

static bool source_says(const struct source *source, const char *key, const char *value)
{
	const char *given = source_value(source, key);

	return given && streq(given, value);
}

static int apply_setting(struct policy *policy, const struct setting *setting, bool untrusted,
			 struct sbx_error *err)
{
	const struct option_use use = { setting->option, setting->value, untrusted, policy, NULL };

	int r = option_apply(&use, err);
	return r < 0 ? error_prefix(err, r, "%s", setting->option->key) : 0;
}

static int apply_source(struct resolution *resolution, const struct source *source, bool untrusted,
			struct sbx_error *err)
{
	int r = source_extend(&resolution->given, source, err);

	if (source_value(source, "home"))
		resolution->home_is_shipped = false;
	for (size_t i = 0; r >= 0 && i < source->count; i++)
		r = apply_setting(resolution->policy, &source->settings[i], untrusted, err);

	for (const struct option_row *row = option_table; row < option_table_end; row++) {
		_cleanup_strv_ struct strv globs = { 0 };

		if (r < 0 || row->field != &field_globs)
			continue;
		r = source_values(source, row->key, &globs, err);
		if (r >= 0 &&
		    glob_sources_add(option_field(row, resolution->policy).at, &globs) < 0)
			r = error_oom(err);
	}
	return r;
}

static int apply_trusted(struct resolution *resolution, const struct source *source, unsigned depth,
			 struct sbx_error *err)
{
	for (size_t i = 0; i < source->count; i++) {
		_cleanup_source_ struct source profile = { 0 };
		const char *name = source->settings[i].value;

		if (!streq(source->settings[i].option->key, "profile"))
			continue;
		if (depth == PROFILE_DEPTH_LIMIT)
			return error_set(
				err, -EINVAL,
				"the profile '%s' includes itself, or lies too deep; mend %s", name,
				resolution->config.path);
		int r = profile_load(&resolution->config, name, &profile, &resolution->extras, err);
		resolution->hosts_dropped &= !source_value(&profile, "allow_host");
		if (r >= 0)
			r = apply_trusted(resolution, &profile, depth + 1, err);
		if (r < 0)
			return r;
		if (source_value(&profile, "home") &&
		    !json_object_get(json_object_get(resolution->config.root, "profiles"), name))
			resolution->home_is_shipped = true;
	}

	if (source_says(source, "empty", "true") &&
	    (source_value(source, "base") || source_value(source, "rev")))
		return error_set(err, -EINVAL, "--empty contradicts --base and --rev; drop one");
	/* --net host replaces the hosts and ports that earlier sources opened. */
	if (source_says(source, "net", "host")) {
		policy_drop_network_rules(resolution->policy);
		resolution->hosts_dropped = true;
	}
	return apply_source(resolution, source, false, err);
}

/* An allowlist names programs, but PATH and LD_* would decide what code runs under such a name. */
static int check_against_allowlist(const struct config *config, const struct source *source,
				   struct sbx_error *err)
{
	const json_t *shell = json_object_get(config->root, "shell");

	if (json_array_size(json_object_get(shell, "allowlist")) == 0)
		return 0;
	for (size_t i = 0; i < source->count; i++) {
		const char *value = source->settings[i].value;

		if (streq(source->settings[i].option->key, "env") && variable_selects_code(value))
			return error_set(err, -EPERM,
					 "env: may not set %.*s while the config has an allowlist",
					 (int)strcspn(value, "="), value);
	}
	return 0;
}

static int apply_untrusted(struct resolution *resolution, const struct source *source,
			   bool from_client, struct sbx_error *err)
{
	int r = from_client ? check_against_allowlist(&resolution->config, source, err) : 0;

	return r < 0 ? r : apply_source(resolution, source, true, err);
}

/* Whoever ships a manifest can make it a symlink, to our input or to a device that never ends. */
static int check_manifest_link(const char *path, struct sbx_error *err)
{
	struct stat status;

	if (path_below(path, "/dev") || path_below(path, "/proc") || lstat(path, &status) < 0 ||
	    !S_ISLNK(status.st_mode) || stat(path, &status) < 0)
		return 0;
	/* Files in /proc report a size of 0. */
	if (!S_ISREG(status.st_mode) || status.st_size == 0)
		return error_set(err, -EINVAL,
				 "it is a symlink that leads to no file with JSON in it");
	return 0;
}

static int apply_manifest(struct resolution *resolution, const char *typed, struct sbx_error *err)
{
	const struct source *own = &resolution->options->own;
	_cleanup_source_ struct source manifest = { 0 };
	_cleanup_json_ json_t *document = NULL;
	_cleanup_free_ char *path = NULL;

	int r = host_path_absolute(typed, &path, err);
	if (r >= 0)
		r = check_manifest_link(path, err);
	if (r >= 0)
		r = document_read(path, &document, err);
	if (r >= 0)
		r = source_from_untrusted(document, &manifest, err);
	if (r >= 0)
		r = apply_untrusted(resolution, &manifest, resolution->for_server, err);
	if (r < 0)
		return error_prefix(err, r == -ENOENT ? -EINVAL : r, "the manifest %s", typed);

	/* Where both set a variable, the caller's value wins, so it is applied again. */
	for (size_t i = 0; r >= 0 && i < own->count; i++) {
		const char *key = own->settings[i].option->key;

		if (streq(key, "env") || streq(key, "pass_env"))
			r = apply_setting(resolution->policy, &own->settings[i], false, err);
	}
	return r;
}

static int apply_defaults(struct resolution *resolution, struct sbx_error *err)
{
	const json_t *section = json_object_get(resolution->config.root, "defaults");
	_cleanup_source_ struct source defaults = { 0 };

	resolution->policy->provider = provider_default(resolution->context->os);
	int r = section ? source_from_json(section, TRUST_CONFIG, &defaults, err) : 0;
	return r < 0 ? r : apply_trusted(resolution, &defaults, 0, err);
}

static int apply_sources(struct resolution *resolution, struct sbx_error *err)
{
	const struct sbx_options *options = resolution->options;
	const struct policy *origin = resolution->context->origin;
	const char *path = source_value(&options->own, "config");

	int r = origin && !path ? config_of_policy(origin, &resolution->config, err)
				: config_load(path, &resolution->config, err);
	if (r >= 0)
		r = policy_new(origin, &resolution->policy, err);
	if (r >= 0 && text_replace(&resolution->policy->config_path, resolution->config.path) < 0)
		r = error_oom(err);
	if (r >= 0 && !origin)
		r = apply_defaults(resolution, err);
	if (r >= 0)
		r = apply_trusted(resolution, &options->own, 0, err);

	const char *manifest = source_value(&resolution->given, "manifest");
	if (r >= 0 && manifest)
		r = apply_manifest(resolution, manifest, err);
	if (r < 0)
		return r;

	resolution->policy->served |= options->request_count > 0;
	for (size_t i = 0; i < options->request_count; i++) {
		r = apply_untrusted(resolution, &options->requests[i], true, err);
		if (r < 0)
			return error_prefix(err, r, "the request");
	}
	return 0;
}

/*
 * Makes the home HOME-PROJECT-HASH, so that one project's install script cannot set the registry of
 * another. An empty workspace is no project, and gets a fresh home.
 */
static int give_home_to_project(struct policy *policy, struct sbx_error *err)
{
	_cleanup_free_ char *shared = TAKE_PTR(policy->home);

	if (!policy->base)
		return 0;

	const char *name = path_basename(policy->base);
	size_t size = strspn(name, ALPHANUMERIC "._-");
	policy->home = text_format("%s-%.*s-%016" PRIx64, shared,
				   size < PROJECT_NAME_SIZE ? (int)size : PROJECT_NAME_SIZE, name,
				   hash_seeded(0, policy->base, strlen(policy->base)));
	return policy->home ? 0 : error_oom(err);
}

static int resolve(struct resolution *resolution, struct sbx_error *err)
{
	const struct policy_context *context = resolution->context;
	const struct source *given = &resolution->given;
	const struct profile_extras *extras = &resolution->extras;

	int r = apply_sources(resolution, err);
	if (r < 0)
		return r;

	struct policy *policy = resolution->policy;
	if (policy->provider != PROVIDER_CONTAINER &&
	    source_value(&resolution->options->own, "image"))
		return error_set(err, -EINVAL, "--image needs --provider container");

	r = policy_resolve_base(policy, given, context, err);
	if (r >= 0)
		r = registries_follow(extras->registries, !resolution->hosts_dropped, policy, err);
	if (r >= 0 && extras->agent)
		r = agent_adopt(extras->agent_name, extras->agent, policy, err);
	if (r >= 0)
		r = policy_make_consistent(policy, &resolution->config, context, err);
	if (r >= 0)
		r = config_keep_piped_grants(&resolution->config, policy, err);
	if (r >= 0 && resolution->home_is_shipped)
		r = give_home_to_project(policy, err);
	if (r >= 0)
		r = policy_check_globs(policy, given, err);
	if (r >= 0)
		r = policy_resolve_host_paths(policy, given, context->state_dir, err);
	if (r >= 0)
		r = policy_resolve_natives(policy, given, err);
	if (r < 0)
		return r;

	policy->caches = (!context->origin || policy->caches) && policy->base &&
			 !source_value(given, "manifest");
	for (const struct option_row *row = option_table; row < option_table_end; row++)
		if (row->field == &field_set)
			strv_sort(option_field(row, policy).at);
	return 0;
}

static const struct sbx_options no_options;

int policy_resolve(const struct sbx_options *options, const struct policy_context *context,
		   struct policy **ret, struct sbx_error *err)
{
	_cleanup_(resolution_clear) struct resolution resolution = {
		.options = options ? options : &no_options,
		.context = context,
	};

	int r = resolve(&resolution, err);
	if (r < 0)
		return r;
	*ret = TAKE_PTR(resolution.policy);
	return 0;
}

int policy_report(const struct sbx_options *options, const char *state_dir, char **ret_json,
		  struct sbx_error *err)
{
	_cleanup_(resolution_clear) struct resolution resolution = {
		.options = options ? options : &no_options,
		.context = &(struct policy_context){ .state_dir = state_dir, .os = OS_NATIVE },
		.for_server = true,
	};

	int r = resolve(&resolution, err);
	if (r < 0)
		return r;

	_cleanup_json_ json_t *report =
		json_pack("{s:o,s:o,s:O?}", "policy", policy_to_json(resolution.policy), "shell",
			  config_section(resolution.config.root, "shell"), "shell_given",
			  json_object_get(resolution.config.root, "shell"));
	return json_to_text(report, ret_json, err);
}
