/* Getting an agent ready to start: in a new sandbox, or in the one that has its name. */
#include "launcher/api/sandbox/agent.h"

#include "common/spawn.h"
#include "common/text.h"
#include "launcher/api/sandbox/remove.h"
#include "launcher/policy/agent.h"
#include "launcher/policy/source.h"
#include "launcher/state/agent_home.h"
#include "launcher/state/description.h"
#include "launcher/state/placeholders.h"
#include "launcher/state/sandbox_rows.h"
#include "profiles/shipped.h"

int agent_set_up_home(const struct sbx_sandbox *sandbox, const struct sandbox_spec *origin,
		      struct sbx_error *err)
{
	_cleanup_(agent_settings_clear) struct agent_settings settings = { 0 };
	const struct sandbox_spec *spec = &sandbox->spec;
	const char *key = agent_text(spec->policy->agent, "key");
	_cleanup_free_ char *placeholder = NULL;

	if (!spec->policy->agent)
		return 0;

	int r = key ? secret_placeholder(spec, key, &placeholder, err) : 0;
	if (r >= 0)
		r = agent_settings_collect(spec->policy, spec->state_dir, placeholder, &settings,
					   err);
	if (r >= 0)
		r = agent_home_update(sandbox, origin, &settings, err);
	return r < 0 ? r : agent_login_link(spec, err);
}

/* It goes first, so that the caller's other profiles may override it. */
static int add_profile(struct sbx_options *options, const char *name, struct sbx_error *err)
{
	_cleanup_source_ struct source all = { 0 };

	int r = source_add(&all, option_by_key("profile"), name, err);
	if (r >= 0)
		r = source_extend(&all, &options->own, err);
	if (r < 0)
		return r;

	struct source old = options->own;
	options->own = all;
	all = old;
	return 0;
}

/* Leaves *@ret alone if no sandbox has the name. */
static int find_named(struct sbx *sbx, const char *name, struct sbx_sandbox **ret,
		      struct sbx_error *err)
{
	_cleanup_strv_ struct strv ids = { 0 };

	int r = sandbox_ids_named(sbx, name, &ids, err);
	for (size_t i = 0; r >= 0 && !*ret && i < ids.count; i++) {
		r = sweep_sandbox(sbx, ids.items[i], err);
		if (r == 0)
			r = sandbox_load(sbx, ids.items[i], ret, err);
		r = r == -ENOENT ? 0 : r;
	}
	return r;
}

static int check_installed(const struct policy *policy, struct sbx_error *err)
{
	const char *program = agent_text(policy->agent, "program");
	const char *install = agent_text(policy->agent, "install");
	_cleanup_free_ char *path = NULL;

	/* Where the sandbox looks elsewhere than we do, its command reports a missing program. */
	if (policy->provider == PROVIDER_CONTAINER || strv_env_get(&policy->env, "PATH") ||
	    strchr(program, '/'))
		return 0;

	int r = find_program(program, &path);
	if (r != -ENOENT)
		return r < 0 ? error_errno(err, r, "cannot look for %s", program) : 0;
	if (!install)
		return error_set(err, r, "%s is not on your PATH; install it", program);
	return error_set(err, r, "%s is not on your PATH; install it with `%s`", program, install);
}

/* Whether the caller has given the sandbox some way to a model that sbx knows nothing of. */
static bool may_bring_own_model(const struct policy *policy)
{
	return policy->secrets.count > 0 || policy->reference_count > 0 ||
	       policy->forward_count > 0 || policy->net == NET_HOST;
}

static int check_key_or_login(const struct sbx *sbx, const struct sandbox_spec *spec,
			      const struct strv *argv, unsigned flags, struct sbx_error *err)
{
	const json_t *agent = spec->policy->agent, *words = agent_login_member(agent, "arguments");
	const json_t *first_key = json_array_get(json_object_get(agent, "keys"), 0);
	const char *first_word = json_string_value(json_array_get(words, 0));
	_cleanup_buffer_ struct buffer cure = { 0 };

	if (!agent_shares_login(spec->policy) || may_bring_own_model(spec->policy) ||
	    (first_word && strv_contains(argv, first_word)))
		return 0;
	int r = agent_login_exists(spec, err);
	if (r != 0)
		return r < 0 ? r : 0;

	_cleanup_free_ char *key = first_key ? agent_key_name(first_key) : NULL;
	buffer_printf(&cure, "%s has no key or login; ", argv->items[0]);
	if (key)
		buffer_printf(&cure, "set %s, or ", key);
	buffer_printf(&cure, "log in once with `sbxctl agent %s%s", argv->items[0],
		      first_word ? " --" : "");
	for (size_t i = 0; i < json_array_size(words); i++)
		buffer_printf(&cure, " %s", json_string_value(json_array_get(words, i)));
	if (buffer_append_string(&cure, "` on a terminal") < 0)
		return error_oom(err);

	if (!(flags & SBX_AGENT_INTERACTIVE))
		return error_set(err, -EACCES, "%s", cure.data);
	report_notice(&sbx->reporter, "%s", cure.data);
	return 0;
}

static int plan_new(struct sbx *sbx, struct sbx_options *options, const char *profile,
		    struct sandbox_spec *out, struct sbx_error *err)
{
	int r = add_profile(options, profile, err);

	if (r >= 0)
		r = sandbox_spec_new(sbx, options, OS_NATIVE, NULL, "00000000", out, err);
	if (r >= 0 && !out->policy->agent)
		return error_set(err, -EINVAL,
				 "the profile '%s' has no \"agent\"; sbx ships " SHIPPED_AGENT_NAMES
				 ", unless your config has a profile of the same name",
				 profile);
	return r;
}

int sbx_agent_prepare(struct sbx *sbx, struct sbx_options *options, const char *name,
		      struct sbx_command *command, unsigned flags, struct sbx_error *err)
{
	_cleanup_(sandbox_spec_clear) struct sandbox_spec planned = { 0 };
	_cleanup_sandbox_ struct sbx_sandbox *existing = NULL;
	const char *profile = command->argv.items[0];

	int r = flags_check(flags, SBX_AGENT_INTERACTIVE, err);
	if (r >= 0 && name)
		r = find_named(sbx, name, &existing, err);
	if (r < 0)
		return r;

	/* A sandbox keeps the agent that it was made with, whatever the profile says by now. */
	const char *own = existing ? agent_text(existing->spec.policy->agent, "name") : NULL;
	const struct sandbox_spec *spec = own && streq(own, profile) ? &existing->spec : &planned;
	if (spec == &planned)
		r = plan_new(sbx, options, profile, &planned, err);
	if (r >= 0 && existing && !(own && streq(own, agent_text(spec->policy->agent, "name"))))
		return error_set(err, -EEXIST,
				 "%s was not made for %s; choose another name, or copy it with "
				 "`sbxctl fork %s --profile %s --name NAME`",
				 name, profile, name, profile);
	if (r >= 0)
		r = check_installed(spec->policy, err);
	if (r >= 0 && existing)
		r = agent_set_up_home(existing, NULL, err);
	if (r >= 0)
		r = check_key_or_login(sbx, spec, &command->argv, flags, err);
	if (r < 0)
		return r;
	return text_replace(&command->argv.items[0], agent_text(spec->policy->agent, "program")) < 0
		       ? error_oom(err)
		       : 0;
}
