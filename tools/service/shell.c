/* Every command that `serve` or `mcp` starts is made here, so no route can skip a rule. */
#include "tools/service/shell.h"

#include <inttypes.h>
#include <limits.h>

#include "common/name.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "tools/cli/handles.h"

/* A build takes minutes, and each byte of a result takes room in the model's context. */
enum {
	MODEL_DEFAULT_TIMEOUT_MS = 5 * 60 * 1000,
	MODEL_MAX_TIMEOUT_MS = 30 * 60 * 1000,
	MODEL_MAX_OUTPUT_BYTES = 24 << 10,
};

static int list_inherited(const json_t *section, struct strv *out, struct sbx_error *err)
{
	if (!field_switch(section, "inherit_env"))
		return field_text_list(section, "allowed_env", out, err);

	for (char **entry = environ; *entry; entry++) {
		size_t size = strcspn(*entry, "=");

		if (size > 0 && strv_add_owned(out, strndup(*entry, size)) < 0)
			return error_oom(err);
	}
	return 0;
}

int shell_load(const json_t *section, struct shell *out, struct sbx_error *err)
{
	_cleanup_strv_ struct strv patterns = { 0 };
	const char *working_dir = field_text(section, "working_dir");
	uint64_t jobs = field_number(section, "max_concurrent_jobs");

	out->default_timeout_ms = field_number(section, "default_timeout_ms");
	out->max_timeout_ms = field_number(section, "max_timeout_ms");
	out->max_bg_timeout_ms = field_number(section, "max_bg_timeout_ms");
	out->max_output_bytes = field_number(section, "max_output_bytes");
	out->max_concurrent_jobs = jobs < UINT_MAX ? (unsigned)jobs : UINT_MAX;
	out->job_retention_ms = field_number(section, "job_retention_secs") * 1000;
	if (working_dir && !(out->working_dir = strdup(working_dir)))
		return error_oom(err);

	int r = field_text_list(section, "allowlist", &out->allowlist, err);
	if (r >= 0)
		r = list_inherited(section, &out->inherited, err);
	if (r >= 0)
		r = field_text_list(section, "denylist_patterns", &patterns, err);
	return r < 0 ? r : denylist_new(&patterns, &out->denylist, err);
}

void shell_suit_model(struct shell *shell, const json_t *given)
{
	shell->for_model = true;
	if (!json_object_get(given, "default_timeout_ms"))
		shell->default_timeout_ms = MODEL_DEFAULT_TIMEOUT_MS;
	if (!json_object_get(given, "max_timeout_ms"))
		shell->max_timeout_ms = MODEL_MAX_TIMEOUT_MS;
	if (!json_object_get(given, "max_output_bytes"))
		shell->max_output_bytes = MODEL_MAX_OUTPUT_BYTES;
}

void shell_clear(struct shell *shell)
{
	strv_clear(&shell->allowlist);
	strv_clear(&shell->inherited);
	denylist_free(shell->denylist);
	free(shell->working_dir);
	*shell = (struct shell){ 0 };
}

uint64_t shell_timeout_ms(const struct shell *shell, enum shell_mode mode, uint64_t asked_ms)
{
	bool background = mode == SHELL_BACKGROUND;
	uint64_t most = background ? shell->max_bg_timeout_ms : shell->max_timeout_ms;
	uint64_t ms = asked_ms;

	if (ms == 0 && !background)
		ms = shell->default_timeout_ms;
	if (ms == 0 || ms > most)
		ms = most;
	return ms > 0 ? ms : 1;
}

int shell_check_env(const struct shell *shell, json_t *env, struct sbx_error *err)
{
	for (void *at = json_object_iter(env); at; at = json_object_iter_next(env, at)) {
		const char *name = json_object_iter_key(at);
		bool picks_code = variable_selects_code(name);

		if (name[0] == '\0' || strchr(name, '='))
			return error_set(err, -EINVAL, "'%.64s' in 'env' is not a variable's name",
					 name);
		if (picks_code && shell->allowlist.count > 0)
			return error_set(err, -EPERM,
					 "a request may not set %.64s while the config has a "
					 "shell.allowlist",
					 name);
	}
	return 0;
}

static bool allows(const struct shell *shell, const char *name)
{
	return shell->allowlist.count == 0 || strv_contains(&shell->allowlist, name);
}

int shell_check_line(const struct shell *shell, const char *line, struct sbx_error *err)
{
	_cleanup_strv_ struct strv words = { 0 };

	return strv_add(&words, line) < 0 ? error_oom(err)
					  : denylist_check(shell->denylist, &words, err);
}

bool shell_runs_lines(const struct shell *shell)
{
	return allows(shell, "bash") || allows(shell, "sh");
}

int shell_wrap_line(const struct shell *shell, struct sbx_sandbox *sandbox, json_t *request,
		    json_t **ret, struct sbx_error *err)
{
	json_t *line = json_object_get(request, "command");
	_cleanup_free_ char *bash = NULL;

	if (!shell_runs_lines(shell))
		return error_set(
			err, -EPERM,
			"the config's shell.allowlist has no shell; run one program at a time");

	int r = shell_check_line(shell, json_string_value(line), err);
	if (r >= 0 && allows(shell, "bash"))
		r = sbx_find_program(sandbox, "bash", &bash, err);
	if (r < 0)
		return r;

	_cleanup_json_ json_t *wrapped = json_copy(request);
	if (json_object_update_new(wrapped, json_pack("{s:s, s:[sO]}", "command",
						      bash || !allows(shell, "sh") ? "bash" : "sh",
						      "args", "-c", line)) < 0)
		return error_oom(err);
	*ret = TAKE_PTR(wrapped);
	return 0;
}

/* A model that writes "a > b" means a shell's, and would take the success for a written file. */
static int split_line(const struct shell *shell, const char *line, struct strv *argv,
		      struct sbx_error *err)
{
	const char *found = shell->for_model ? words_find_operator(line) : NULL;

	if (!found)
		return words_split(line, argv, err);
	return error_set(
		err, -EINVAL,
		"'%s' needs a shell, and this tool starts none; %s, or quote it if it is an "
		"argument",
		found,
		shell_runs_lines(shell) ? "use the shell tool"
					: "the config's shell.allowlist forbids the shell tool, so "
					  "run one program at a time");
}

static int read_argv(const struct shell *shell, const json_t *request, struct strv *argv,
		     struct sbx_error *err)
{
	const char *command = field_text(request, "command");
	int r;

	if (!json_is_array(json_object_get(request, "args")))
		r = split_line(shell, command, argv, err);
	else if (strv_add(argv, command) < 0)
		r = error_oom(err);
	else
		r = field_text_list(request, "args", argv, err);
	if (r < 0)
		return r;
	if (argv->count == 0 || argv->items[0][0] == '\0')
		return error_set(err, -EINVAL, "'command' is empty; name a program");
	return 0;
}

/* No such command could start, and the launch would copy it many times to find that out. */
static int check_size(const struct strv *argv, json_t *env, struct sbx_error *err)
{
	size_t size = 0, limit = (size_t)sysconf(_SC_ARG_MAX);

	STRV_FOREACH(word, argv)
		size += strlen(word);
	for (void *at = json_object_iter(env); at; at = json_object_iter_next(env, at))
		size += strlen(json_object_iter_key(at)) +
			json_string_length(json_object_iter_value(at));
	if (size > limit)
		return error_set(err, -E2BIG,
				 "the words and variables are over the system's limit of %zu KiB; "
				 "pass data in 'stdin' or a file",
				 limit >> 10);
	return 0;
}

int shell_check_request(const struct shell *shell, json_t *request, struct strv *argv,
			struct sbx_error *err)
{
	int r = read_argv(shell, request, argv, err);

	if (r >= 0)
		r = check_size(argv, json_object_get(request, "env"), err);
	if (r >= 0)
		r = shell_check_env(shell, json_object_get(request, "env"), err);
	return r < 0 ? r : denylist_check(shell->denylist, argv, err);
}

/* If the sandbox could put a program of that name on PATH, *@program becomes the real path. */
static int check_allowlist(const struct shell *shell, struct sbx_sandbox *sandbox, char **program,
			   struct sbx_error *err)
{
	const char *name = path_basename(*program);
	bool bare = name == *program;
	_cleanup_free_ char *path = NULL;

	if (shell->allowlist.count == 0 || (!bare && strv_contains(&shell->allowlist, *program)))
		return 0;
	if (!strv_contains(&shell->allowlist, name))
		return error_set(err, -EPERM, "'%.200s' is not in the config's shell.allowlist",
				 *program);

	int exposed = sbx_find_program(sandbox, name, &path, err);
	if (exposed < 0)
		return exposed;
	if (!bare && !(path && streq(path, *program)))
		return error_set(err, -EPERM,
				 "'%.200s' is not the '%s' of the config's shell.allowlist; "
				 "give the name alone",
				 *program, name);
	if (!bare || !exposed)
		return 0;
	if (!path)
		return error_set(err, -EPERM,
				 "'%s' of the config's shell.allowlist is in no directory of PATH "
				 "that the sandbox cannot write; install it in one",
				 name);
	free(*program);
	*program = TAKE_PTR(path);
	return 0;
}

/* Takes @value; NULL is a failed allocation. */
static int set_and_free(struct sbx_command *command, const char *name, char *value,
			struct sbx_error *err)
{
	int r = value ? sbx_command_set(command, name, value, err) : error_oom(err);

	free(value);
	return r;
}

static int set_environment(const struct shell *shell, json_t *env, struct sbx_command *command,
			   struct sbx_error *err)
{
	int r = sbx_command_inherit_env(command, strv_items(&shell->inherited), err);

	for (void *at = json_object_iter(env); at && r >= 0; at = json_object_iter_next(env, at))
		r = set_and_free(command, "env",
				 text_format("%s=%s", json_object_iter_key(at),
					     json_string_value(json_object_iter_value(at))),
				 err);
	return r;
}

static int set_command_options(const struct shell *shell, const json_t *request,
			       enum shell_mode mode, struct sbx_command *command,
			       struct sbx_error *err)
{
	uint64_t timeout_ms = shell_timeout_ms(shell, mode, field_number(request, "timeout_ms"));
	const json_t *input = json_object_get(request, "stdin");
	const char *cwd = field_text(request, "cwd");

	if (!cwd || cwd[0] == '\0')
		cwd = shell->working_dir;
	sbx_command_set_stdio(command, SBX_STDIN, SBX_STDIO_CAPTURE);

	int r = set_and_free(command, "timeout", text_format("%" PRIu64 "ms", timeout_ms), err);
	if (r >= 0)
		r = set_and_free(command, "max-output",
				 text_format("%" PRIu64, shell->max_output_bytes), err);
	if (r >= 0 && cwd)
		r = sbx_command_set(command, "cwd", cwd, err);
	if (r >= 0 && json_is_string(input))
		r = sbx_command_set_input(command, json_string_value(input),
					  json_string_length(input), err);
	return r < 0 ? r : set_environment(shell, json_object_get(request, "env"), command, err);
}

int shell_make_command(const struct shell *shell, struct sbx_sandbox *sandbox, json_t *request,
		       enum shell_mode mode, struct strv *argv, struct sbx_command **ret,
		       struct sbx_error *err)
{
	_cleanup_(sbx_command_freep) struct sbx_command *command = NULL;
	int r = shell_check_request(shell, request, argv, err);

	if (r >= 0)
		r = check_allowlist(shell, sandbox, &argv->items[0], err);
	if (r >= 0)
		r = sbx_command_new(strv_items(argv), &command, err);
	if (r >= 0)
		r = set_command_options(shell, request, mode, command, err);
	if (r < 0)
		return r;

	*ret = TAKE_PTR(command);
	return 0;
}
