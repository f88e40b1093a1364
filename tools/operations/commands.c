/* The operations that run a command to its end. */
#include "tools/operations/commands.h"

#include <inttypes.h>

#include "common/text.h"

enum {
	/* Half of the requests that a server takes at once, so that status and kill get through. */
	MAX_COMMANDS = 128,
};

static int stream_output(struct sbx_child *child, const struct output_sink *sink)
{
	_cleanup_close_ int out_fd = sbx_child_take_fd(child, SBX_STDOUT);
	_cleanup_close_ int err_fd = sbx_child_take_fd(child, SBX_STDERR);

	int r = sink->started(sink->userdata);
	return r < 0 ? r : relay_output(out_fd, err_fd, sink->write, sink->userdata);
}

/* The library enforces the timeout, and ends all that the command started. */
static int spawn_and_wait(struct call *call, struct sbx_command *command, struct sbx_result **ret,
			  struct sbx_error *err)
{
	_cleanup_(sbx_child_freep) struct sbx_child *child = NULL;
	_cleanup_(sbx_result_freep) struct sbx_result *result = NULL;
	enum sbx_stdio output = call->sink.write ? SBX_STDIO_PIPE : SBX_STDIO_CAPTURE;

	sbx_command_set_stdio(command, SBX_STDOUT, output);
	sbx_command_set_stdio(command, SBX_STDERR, output);

	int r = sbx_spawn(call->sandbox, command, &child, err);
	if (r < 0)
		return r;

	if (!cancellation_set_child(call->cancellation, child)) {
		r = call->sink.write ? stream_output(child, &call->sink) : 0;
		r = r < 0 ? error_errno(err, r, "cannot pass the command's output on")
			  : sbx_child_wait(child, &result, err);
	}
	if (cancellation_set_child(call->cancellation, NULL))
		return error_set(err, -ECANCELED, "the command was killed: its request has ended");
	if (r >= 0)
		*ret = TAKE_PTR(result);
	return r;
}

int start_failure(int code, struct sbx_error *err)
{
	if (code == -ENOENT)
		err->code = -EINVAL;
	return err->code;
}

void note_cut_output(struct call *call)
{
	strv_addf(&call->notices,
		  "Each stream keeps at most %" PRIu64
		  " bytes, from its start and its end. For the "
		  "rest, send the output to a file in /tmp, and run grep or sed on that.",
		  call->service->shell.max_output_bytes);
}

static void note_limits(struct call *call, const struct sbx_result *result)
{
	const struct shell *shell = &call->service->shell;
	uint64_t asked_ms = field_number(call->arguments, "timeout_ms");

	if (sbx_result_timed_out(result))
		strv_addf(&call->notices,
			  "It was ended after %" PRIu64 " ms. timeout_ms may be up to %" PRIu64
			  "; for more, or for a server, use job_start.",
			  shell_timeout_ms(shell, SHELL_FOREGROUND, asked_ms),
			  shell->max_timeout_ms);
	if (sbx_result_truncated(result, SBX_STDOUT) || sbx_result_truncated(result, SBX_STDERR))
		note_cut_output(call);
}

static int run_request(struct call *call, json_t *request, struct sbx_error *err)
{
	_cleanup_(sbx_command_freep) struct sbx_command *command = NULL;
	_cleanup_(sbx_result_freep) struct sbx_result *result = NULL;
	_cleanup_strv_ struct strv argv = { 0 };
	struct service *service = call->service;

	int r = shell_make_command(&service->shell, call->sandbox, request, SHELL_FOREGROUND, &argv,
				   &command, err);
	if (r < 0)
		return r;

	if (service->command_count++ < MAX_COMMANDS)
		r = spawn_and_wait(call, command, &result, err);
	else
		r = error_set(err, -EAGAIN, "%d commands are running; try again when one has ended",
			      MAX_COMMANDS);
	service->command_count--;
	if (r < 0)
		return start_failure(r, err);

	call->command_failed = sbx_result_status(result) != 0;
	for (size_t i = 0; sbx_result_hint(result, i); i++)
		strv_add(&call->notices, sbx_result_hint(result, i));
	if (service->shell.for_model)
		note_limits(call, result);
	return sbx_result_json(result, &call->report, err);
}

/* A ">" among args may be meant as text, so it is no error. But a model may expect a file. */
static void note_operator(struct call *call)
{
	static const char *const operators[] = { ">", ">>", "<", "|", "&&", "||", "2>&1" };
	const json_t *args = json_object_get(call->arguments, "args"), *arg;
	size_t index;

	json_array_foreach(args, index, arg) {
		for (size_t i = 0; i < ARRAY_SIZE(operators); i++) {
			if (!json_is_string(arg) || !streq(json_string_value(arg), operators[i]))
				continue;
			strv_addf(&call->notices,
				  "The program got '%s' as text; only the shell tool acts on it.",
				  operators[i]);
			return;
		}
	}
}

static int run_to_end(struct call *call, struct sbx_error *err)
{
	int r = run_request(call, call->arguments, err);

	if (r >= 0 && call->service->shell.for_model)
		note_operator(call);
	return r;
}

static int run_line(struct call *call, struct sbx_error *err)
{
	_cleanup_json_ json_t *request = NULL;

	int r = shell_wrap_line(&call->service->shell, call->sandbox, call->arguments, &request,
				err);
	return r < 0 ? r : run_request(call, request, err);
}

/* clang-format off */
#define RESULT AN_OBJECT(SCHEMA("Result", \
	REQUIRED("sandbox", TEXT), REQUIRED("step_id", TEXT), ENDING_FIELDS, \
	NULLABLE("limit", TEXT, .choices = "time|memory|pids|cpu|disk"), \
	REQUIRED("duration_ms", NUMBER), OUTPUT_FIELDS, \
	REQUIRED("denials", OBJECT_LIST, .schema = SCHEMA("Denial", DENIAL_FIELDS))), \
	.help = "The command ran. Its own failure is in the result.")


const struct operation command_operations[] = {
	{
		.name = "exec", .route = "POST /api/shell/exec",
		.summary = "Run a command to its end",
		.takes = SHELL_COMMAND,
		.gives = RESULT,
		.run = run_to_end, .flags = OPERATION_OPENS_SANDBOX,
	},
	{
		.name = "execInSandbox", .route = "POST /api/sandboxes/{id}/exec", .tool = "run",
		.summary = "Run a command",
		.description = "Runs one program in the sandbox, without a shell, and gives its exit "
			       "code and output.",
		.takes = SCHEMA("Command", SHELL_REQUEST_FIELDS),
		.gives = RESULT,
		.run = run_to_end, .flags = OPERATION_OPENS_SANDBOX,
	},
	{
		.name = "shellInSandbox", .route = "POST /api/sandboxes/{id}/shell", .tool = "shell",
		.summary = "Run a shell command line",
		.description = "Runs a line or a script with bash, or with sh where there is none, and "
			       "gives its exit code and output. Each call is a new shell, so its "
			       "directory and variables do not last.",
		.takes = SCHEMA("ShellLine",
			REQUIRED("command", TEXT, .is_long = true, .keywords = "{\"minLength\": 1}",
				 .help = "With pipes, redirections, globs and variables."),
			SHELL_SETTING_FIELDS),
		.gives = RESULT,
		.run = run_line, .flags = OPERATION_OPENS_SANDBOX | OPERATION_NEEDS_SHELL,
	},
	{
		.name = "execStream", .route = "POST /api/shell/exec_stream",
		.summary = "Run a command, and get its output as it comes",
		.description = "Hanging up ends the command.",
		.takes = SHELL_COMMAND,
		.gives = RESULT, .output = OUTPUT_COMMAND,
		.run = run_to_end, .flags = OPERATION_OPENS_SANDBOX,
	},
	{ 0 },
};
/* clang-format on */
