/*
 * From options to a policy. The sources are folded into a draft in this order:
 *
 *   the config's defaults, or for a fork its origin's policy
 *   the caller's own options
 *   the manifest, then each request: untrusted, so they come last and cannot be what sets the bar
 *
 * A trusted source's profiles go just before it. Then the whole is checked.
 */
#include <sys/stat.h>

#include "common/document.h"
#include "common/name.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/host/path.h"
#include "launcher/policy/boundary.h"
#include "launcher/policy/places.h"
#include "launcher/policy/profiles.h"
#include "launcher/policy/settle.h"

enum {
	PROFILE_DEPTH_LIMIT = 8,
};

struct resolution {
	const struct sbx_options *options;
	const struct policy_context *context;
	bool for_server;
	struct config config;
	struct draft draft;
};

static void resolution_clear(struct resolution *resolution)
{
	config_clear(&resolution->config);
	draft_clear(&resolution->draft);
}

static bool source_says(const struct source *source, const char *key, const char *value)
{
	const char *given = source_value(source, key);

	return given && streq(given, value);
}

/* With @only_variables, just `env` and `pass_env`. */
static int apply_settings(struct draft *draft, const struct source *source, bool only_variables,
			  struct sbx_error *err)
{
	for (size_t i = 0; i < source->count; i++) {
		const struct option_row *option = source->settings[i].option;

		if (only_variables && option->set != draft_add_env &&
		    option->set != draft_add_reference)
			continue;
		int r = option->set(draft, source->settings[i].value, err);
		if (r < 0)
			return error_prefix(err, r, "%s", option->key);
	}
	return draft_finish_source(draft, err);
}

static int apply_trusted(struct resolution *resolution, const struct source *source, unsigned depth,
			 struct sbx_error *err)
{
	for (size_t i = 0; i < source->count; i++) {
		_cleanup_source_ struct source profile = { 0 };
		const char *name = source->settings[i].value;

		if (source->settings[i].option->set != draft_check_profile)
			continue;
		if (depth == PROFILE_DEPTH_LIMIT)
			return error_set(
				err, -EINVAL,
				"the profile '%s' includes itself, or lies too deep; mend %s", name,
				resolution->config.path);
		int r = profile_load(&resolution->config, name, &profile, err);
		if (r >= 0)
			r = apply_trusted(resolution, &profile, depth + 1, err);
		if (r < 0)
			return r;
	}

	if (source_says(source, "empty", "true") &&
	    (source_value(source, "base") || source_value(source, "rev")))
		return error_set(err, -EINVAL, "--empty contradicts --base and --rev; drop one");
	/* The host's network takes the place of what earlier sources opened. */
	if (source_says(source, "net", "host"))
		policy_drop_network_rules(&resolution->draft.policy);
	return apply_settings(&resolution->draft, source, false, err);
}

/* An allowlist names programs, and these variables would choose what runs under such a name. */
static int check_against_allowlist(const struct config *config, const struct source *source,
				   struct sbx_error *err)
{
	const json_t *shell = json_object_get(config->root, "shell");

	if (json_array_size(json_object_get(shell, "allowlist")) == 0)
		return 0;
	for (size_t i = 0; i < source->count; i++) {
		const char *value = source->settings[i].value;

		if (source->settings[i].option->set == draft_add_env &&
		    variable_selects_code(value))
			return error_set(err, -EPERM,
					 "env: may not set %.*s while the config has an allowlist",
					 (int)strcspn(value, "="), value);
	}
	return 0;
}

static int apply_untrusted(struct resolution *resolution, const struct source *source, bool served,
			   struct sbx_error *err)
{
	int r = served ? check_against_allowlist(&resolution->config, source, err) : 0;
	if (r < 0)
		return r;

	resolution->draft.untrusted = true;
	r = apply_settings(&resolution->draft, source, false, err);
	resolution->draft.untrusted = false;
	return r;
}

/* Whoever ships a manifest can make it a symlink, to our input or to a device that never ends. */
static int check_manifest_link(const char *path, struct sbx_error *err)
{
	struct stat status;

	if (path_below(path, "/dev") || path_below(path, "/proc") || lstat(path, &status) < 0 ||
	    !S_ISLNK(status.st_mode) || stat(path, &status) < 0)
		return 0;
	/* The kernel's own files claim to be empty. */
	if (!S_ISREG(status.st_mode) || status.st_size == 0)
		return error_set(err, -EINVAL,
				 "it is a symlink that leads to no file with JSON in it");
	return 0;
}

static int apply_manifest(struct resolution *resolution, struct sbx_error *err)
{
	_cleanup_source_ struct source manifest = { 0 };
	_cleanup_json_ json_t *document = NULL;
	_cleanup_free_ char *path = NULL;

	int r = host_path_absolute(resolution->draft.manifest, &path, err);
	if (r >= 0)
		r = check_manifest_link(path, err);
	if (r >= 0)
		r = document_read(path, &document, err);
	if (r >= 0)
		r = source_from_untrusted(document, &manifest, err);
	if (r >= 0)
		r = apply_untrusted(resolution, &manifest, resolution->for_server, err);
	if (r < 0)
		return error_prefix(err, r == -ENOENT ? -EINVAL : r, "the manifest %s",
				    resolution->draft.manifest);

	/* Where both name a variable, the caller has the last word. */
	return apply_settings(&resolution->draft, &resolution->options->own, true, err);
}

static int start_from_origin(struct resolution *resolution, struct sbx_error *err)
{
	_cleanup_json_ json_t *json = policy_to_json(resolution->context->origin);
	_cleanup_free_ struct policy *copy = NULL;

	int r = json ? policy_from_json(json, &copy, err) : error_oom(err);
	if (r < 0)
		return r;
	resolution->draft.policy = *copy;
	return 0;
}

static int start_from_defaults(struct resolution *resolution, struct sbx_error *err)
{
	const json_t *section = json_object_get(resolution->config.root, "defaults");
	_cleanup_source_ struct source defaults = { 0 };

	resolution->draft.policy.provider = provider_default(resolution->context->os);
	int r = draft_set_plugin(&resolution->draft, "default", err);
	if (r >= 0 && section)
		r = source_from_json(section, TRUST_CONFIG, &defaults, err);
	return r < 0 ? r : apply_trusted(resolution, &defaults, 0, err);
}

static int fold_sources(struct resolution *resolution, struct sbx_error *err)
{
	const struct sbx_options *options = resolution->options;
	const struct policy *origin = resolution->context->origin;
	const char *path = source_value(&options->own, "config");

	int r = origin && !path ? config_of_policy(origin, &resolution->config, err)
				: config_load(path, &resolution->config, err);
	if (r >= 0)
		r = origin ? start_from_origin(resolution, err)
			   : start_from_defaults(resolution, err);
	if (r >= 0)
		r = setting_replace(&resolution->draft.policy.config_path, resolution->config.path,
				    err);
	if (r >= 0)
		r = apply_trusted(resolution, &options->own, 0, err);
	if (r >= 0 && resolution->draft.manifest)
		r = apply_manifest(resolution, err);
	if (r < 0)
		return r;

	for (size_t i = 0; i < options->request_count; i++) {
		r = apply_untrusted(resolution, &options->requests[i], true, err);
		if (r < 0)
			return error_prefix(err, r, "the request");
	}
	return 0;
}

static int resolve(struct resolution *resolution, struct sbx_error *err)
{
	const struct policy_context *context = resolution->context;
	struct draft *draft = &resolution->draft;
	struct policy *policy = &draft->policy;

	int r = fold_sources(resolution, err);
	if (r >= 0 && policy->provider != PROVIDER_CONTAINER &&
	    source_value(&resolution->options->own, "image"))
		r = error_set(err, -EINVAL, "--image needs --provider container");
	if (r >= 0)
		r = policy_settle(policy, &resolution->config, context, err);
	if (r >= 0)
		r = config_keep_piped_grants(&resolution->config, policy, err);
	if (r >= 0)
		r = draft_place_base(draft, context, err);
	if (r >= 0)
		r = draft_check_globs(draft, context->origin, err);
	if (r >= 0)
		r = draft_place_host_paths(draft, context->state_dir, err);
	if (r >= 0)
		r = draft_place_natives(draft, err);
	if (r < 0)
		return r;

	strv_sort(&policy->writes);
	strv_sort(&policy->natives);
	strv_sort(&policy->allow_hosts);
	strv_sort(&policy->granted_hosts);
	strv_sort(&policy->secrets);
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

	struct policy *policy = malloc(sizeof(*policy));
	if (!policy)
		return error_oom(err);
	*policy = resolution.draft.policy;
	resolution.draft.policy = (struct policy){ 0 };
	*ret = policy;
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
		json_pack("{s:o,s:o}", "policy", policy_to_json(&resolution.draft.policy), "shell",
			  config_shell(&resolution.config));
	return json_to_text(report, ret_json, err);
}
