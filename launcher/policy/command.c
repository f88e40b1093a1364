/* Building a command, and what each EXEC option does to it. */
#include "launcher/policy/command.h"

#include "common/path.h"
#include "common/text.h"
#include "common/units.h"
#include "launcher/policy/environment.h"
#include "launcher/policy/grants.h"
#include "launcher/policy/options.h"

enum {
	STEP_LIMIT = 256,
};

int sbx_command_new(const char *const *argv, struct sbx_command **ret, struct sbx_error *err)
{
	if (!argv || !argv[0])
		return error_set(err, -EINVAL, "there is no command to run");

	struct sbx_command *command = calloc(1, sizeof(*command));
	if (!command || strv_extend(&command->argv, argv) < 0) {
		sbx_command_free(command);
		return error_oom(err);
	}
	command->max_output = COMMAND_DEFAULT_MAX_OUTPUT;
	*ret = command;
	return 0;
}

void sbx_command_free(struct sbx_command *command)
{
	if (!command)
		return;
	strv_clear(&command->argv);
	environment_clear(ENVIRONMENT_OF(command));
	strv_clear(&command->inherited);
	buffer_clear(&command->input);
	free(command->cwd);
	free(command->preferred_cwd);
	free(command->step);
	free(command);
}

int sbx_command_set(struct sbx_command *command, const char *name, const char *value,
		    struct sbx_error *err)
{
	const struct option_row *option;

	int r = option_by_name(name, value, SBX_OPTION_COMMAND, &option, err);
	if (r < 0)
		return r;
	r = option->set_command(command, value, err);
	return r < 0 ? error_prefix(err, r, "--%s", name) : 0;
}

int sbx_command_inherit_env(struct sbx_command *command, const char *const *names,
			    struct sbx_error *err)
{
	return strv_extend(&command->inherited, names) < 0 ? error_oom(err) : 0;
}

int sbx_command_set_stdio(struct sbx_command *command, enum sbx_stream stream, enum sbx_stdio how)
{
	if ((size_t)stream >= ARRAY_SIZE(command->stdio) || (unsigned)how > SBX_STDIO_INHERIT)
		return -EINVAL;
	command->stdio[stream] = how;
	return 0;
}

int sbx_command_set_input(struct sbx_command *command, const void *data, size_t size,
			  struct sbx_error *err)
{
	buffer_clear(&command->input);
	if (size > 0 && buffer_append(&command->input, data, size) < 0)
		return error_oom(err);
	command->stdio[SBX_STDIN] = SBX_STDIO_CAPTURE;
	return 0;
}

int sbx_command_prefer_cwd(struct sbx_command *command, const char *path, struct sbx_error *err)
{
	char *normalized;

	if (path[0] != '/')
		return error_set(err, -EINVAL, "'%s' is not an absolute path", path);
	if (path_normalize(path, &normalized) < 0)
		return error_oom(err);
	free(command->preferred_cwd);
	command->preferred_cwd = normalized;
	return 0;
}

int command_set_cwd(struct sbx_command *command, const char *value, struct sbx_error *err)
{
	return setting_replace(&command->cwd, value, err);
}

int command_set_timeout(struct sbx_command *command, const char *value, struct sbx_error *err)
{
	return parse_duration(value, &command->timeout_ms, err);
}

int command_add_env(struct sbx_command *command, const char *value, struct sbx_error *err)
{
	return environment_set(ENVIRONMENT_OF(command), value, err);
}

int command_add_reference(struct sbx_command *command, const char *value, struct sbx_error *err)
{
	return environment_refer(ENVIRONMENT_OF(command), value, false, err);
}

int command_set_step(struct sbx_command *command, const char *value, struct sbx_error *err)
{
	size_t size = strlen(value);

	if (size > STEP_LIMIT || !utf8_is_valid(value, size))
		return error_set(err, -EINVAL, "a step's id is at most %d bytes of UTF-8",
				 STEP_LIMIT);
	return setting_replace(&command->step, value, err);
}

int command_set_max_output(struct sbx_command *command, const char *value, struct sbx_error *err)
{
	uint64_t size;

	int r = parse_size(value, &size, err);
	if (r < 0)
		return r;
	if (size > COMMAND_MAX_OUTPUT_LIMIT)
		return error_set(err, -E2BIG, "at most 1G can be captured; stream longer output");
	command->max_output = size;
	return 0;
}

/* The variable that holds a secret's value stays outside, whatever is inherited. */
static int inherit_variables(const struct strv *names, const struct policy *policy,
			     struct strv *env, struct sbx_error *err)
{
	_cleanup_config_ struct config config = { 0 };
	_cleanup_strv_ struct strv withheld = { 0 };
	struct secret_grant grant;

	int r = policy->secrets.count > 0 ? config_of_policy(policy, &config, err) : 0;
	for (size_t i = 0; r >= 0 && i < policy->secrets.count; i++) {
		r = grants_find_secret(&config, policy->plugin, policy->secrets.items[i], &grant,
				       err);
		if (r >= 0 && strv_add(&withheld, grant.source) < 0)
			r = error_oom(err);
	}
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

int sbx_parse_duration(const char *text, uint64_t *ret_ms, struct sbx_error *err)
{
	return parse_duration(text, ret_ms, err);
}
