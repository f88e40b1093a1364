/* The public calls that build a command. */
#include <string.h>

#include "common/path.h"
#include "common/text.h"
#include "common/units.h"
#include "launcher/policy/environment.h"
#include "launcher/policy/options.h"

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
	strv_clear(&command->env);
	references_free(command->references, command->reference_count);
	strv_clear(&command->inherited);
	buffer_clear(&command->input);
	free(command->cwd);
	free(command->preferred_cwd);
	free(command->directory);
	free(command->program);
	free(command->step);
	free(command->refusal_prefix);
	free(command);
}

int sbx_command_set(struct sbx_command *command, const char *name, const char *value,
		    struct sbx_error *err)
{
	const struct option_row *option;

	int r = option_by_name(name, value, SBX_OPTION_COMMAND, &option, err);
	if (r < 0)
		return r;
	r = option_apply(&(struct option_use){ option, value ? value : "true", .command = command },
			 err);
	return r < 0 ? error_prefix(err, r, "--%s", name) : 0;
}

int sbx_command_inherit_env(struct sbx_command *command, const char *const *names,
			    struct sbx_error *err)
{
	return strv_extend(&command->inherited, names) < 0 ? error_oom(err) : 0;
}

int sbx_command_report_refusals(struct sbx_command *command, const char *prefix,
				struct sbx_error *err)
{
	free(command->refusal_prefix);
	command->refusal_prefix = strdup(prefix);
	return command->refusal_prefix ? 0 : error_oom(err);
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

int sbx_command_start_in(struct sbx_command *command, const char *path, struct sbx_error *err)
{
	return text_replace(&command->directory, path) < 0 ? error_oom(err) : 0;
}

int sbx_command_set_program(struct sbx_command *command, const char *path, struct sbx_error *err)
{
	/* A mount's source holds no symlink. */
	char *resolved = realpath(path, NULL);

	if (!resolved)
		return error_errno(err, negative_errno(), "cannot find '%s'", path);
	free(command->program);
	command->program = resolved;
	command->is_internal = true;
	return 0;
}

void sbx_command_set_terminal(struct sbx_command *command, unsigned rows, unsigned columns)
{
	command->has_terminal = true;
	command->rows = rows;
	command->columns = columns;
}

int sbx_parse_duration(const char *text, uint64_t *ret_ms, struct sbx_error *err)
{
	return parse_duration(text, ret_ms, err);
}
