/* The operations that run commands, and those that look after jobs. */
#include <poll.h>

#include "tools/operations/operation.h"

enum {
	/* Half of the requests that a server takes at once, so that status and kill get through. */
	MAX_COMMANDS = 128,
	PIECE_BYTES = 64 << 10,
};

static int relay_output(struct sbx_child *child, const struct output_sink *sink)
{
	static const enum sbx_stream streams[] = { SBX_STDOUT, SBX_STDERR };
	_cleanup_close_ int out_fd = sbx_child_take_fd(child, SBX_STDOUT);
	_cleanup_close_ int err_fd = sbx_child_take_fd(child, SBX_STDERR);
	struct pollfd pipes[] = { { out_fd, POLLIN, 0 }, { err_fd, POLLIN, 0 } };
	_cleanup_free_ char *piece = malloc(PIECE_BYTES);
	int r = piece ? sink->started(sink->userdata) : -ENOMEM;

	while (r >= 0 && (pipes[0].fd >= 0 || pipes[1].fd >= 0)) {
		if (poll(pipes, ARRAY_SIZE(pipes), -1) < 0) {
			r = errno == EINTR ? 0 : negative_errno();
			continue;
		}
		for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(pipes); i++) {
			if (pipes[i].revents == 0)
				continue;

			ssize_t size = read(pipes[i].fd, piece, PIECE_BYTES);
			if (size > 0)
				r = sink->write(sink->userdata, streams[i], piece, (size_t)size);
			else if (size == 0)
				pipes[i].fd = -1;
			else if (errno != EINTR && errno != EAGAIN)
				r = negative_errno();
		}
	}
	return r;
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
		r = call->sink.write ? relay_output(child, &call->sink) : 0;
		r = r < 0 ? error_errno(err, r, "cannot pass the command's output on")
			  : sbx_child_wait(child, &result, err);
	}
	if (cancellation_set_child(call->cancellation, NULL))
		return error_set(err, -ECANCELED, "the command was killed: its request has ended");
	if (r >= 0)
		*ret = TAKE_PTR(result);
	return r;
}

/* The sandbox was found, so -ENOENT from a start means a bad "cwd" argument. */
static int start_failure(int code, struct sbx_error *err)
{
	if (code == -ENOENT)
		err->code = -EINVAL;
	return err->code;
}

static int run_to_end(struct call *call, struct sbx_error *err)
{
	_cleanup_(sbx_command_freep) struct sbx_command *command = NULL;
	_cleanup_(sbx_result_freep) struct sbx_result *result = NULL;
	_cleanup_strv_ struct strv argv = { 0 };
	struct service *service = call->service;

	int r = shell_make_command(&service->shell, call->sandbox, call->arguments,
				   SHELL_FOREGROUND, &argv, &command, err);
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
	return sbx_result_json(result, &call->report, err);
}

static int start_job(struct call *call, struct sbx_error *err)
{
	_cleanup_(sbx_command_freep) struct sbx_command *command = NULL;
	_cleanup_strv_ struct strv argv = { 0 };
	_cleanup_free_ char *job_id = NULL;
	const struct shell *shell = &call->service->shell;

	int r = shell_make_command(shell, call->sandbox, call->arguments, SHELL_BACKGROUND, &argv,
				   &command, err);
	if (r < 0)
		return r;
	r = sbx_job_start(call->sandbox, command, shell->max_concurrent_jobs,
			  shell->job_retention_ms, &job_id, err);
	if (r < 0)
		return start_failure(r, err);
	return call_return(call,
			   json_pack("{s:s, s:o, s:s}", "job_id", job_id, "argv",
				     json_text_list(&argv), "sandbox",
				     sbx_sandbox_id(call->sandbox)),
			   err);
}

static int show_job(struct call *call, struct sbx_error *err)
{
	char *job;
	int r = sbx_job_status(call->service->sbx, field_text(call->arguments, "job_id"), &job,
			       err);

	return r < 0 ? r : call_return(call, json_pack("{s:o}", "job", json_from_report(job)), err);
}

static int kill_job(struct call *call, struct sbx_error *err)
{
	return sbx_job_kill(call->service->sbx, field_text(call->arguments, "job_id"),
			    &call->report, err);
}

static int list_jobs(struct call *call, struct sbx_error *err)
{
	char *report;
	int r = sbx_jobs(call->service->sbx, call->ref, &report, err);
	if (r < 0)
		return r;

	json_t *jobs = json_from_report(report);
	json_int_t count = (json_int_t)json_array_size(jobs);
	return call_return(call, json_pack("{s:o, s:I}", "jobs", jobs, "count", count), err);
}

/* clang-format off */
#define SHELL_COMMAND SCHEMA("ShellCommand", SHELL_REQUEST_FIELDS, OPTIONAL("sandbox", TEXT, \
	.help = "An id, a unique prefix of one, or a name. Default: the server's own."))
#define ENDING_FIELDS \
	NULLABLE("exit_code", NUMBER, .help = "Null after a signal or a timeout."), \
	NULLABLE("signal", NUMBER), REQUIRED("timed_out", SWITCH)
#define OUTPUT_FIELDS \
	REQUIRED("stdout", DATA), REQUIRED("stderr", DATA), \
	REQUIRED("stdout_truncated", SWITCH), REQUIRED("stderr_truncated", SWITCH)
#define RESULT AN_OBJECT(SCHEMA("Result", \
	REQUIRED("sandbox", TEXT), REQUIRED("step_id", TEXT), ENDING_FIELDS, \
	NULLABLE("limit", TEXT, .choices = "time|memory|pids|cpu|disk"), \
	REQUIRED("duration_ms", NUMBER), OUTPUT_FIELDS, \
	REQUIRED("denials", OBJECT_LIST, .schema = SCHEMA("Denial", DENIAL_FIELDS))), \
	.help = "The command ran. Its own failure is in the result.")
#define JOB_ID SCHEMA("JobId", REQUIRED("job_id", TEXT))
#define JOB_STATE REQUIRED("status", TEXT, .choices = "running|finished|failed|killed")
#define JOB_FIELDS \
	REQUIRED("id", TEXT), REQUIRED("sandbox", TEXT), REQUIRED("argv", TEXT_LIST), JOB_STATE, \
	REQUIRED("started_at_ms", NUMBER), NULLABLE("finished_at_ms", NUMBER), ENDING_FIELDS
#define JOB_LIST AN_OBJECT(SCHEMA("JobList", \
	REQUIRED("jobs", OBJECT_LIST, .schema = SCHEMA("Job", JOB_FIELDS)), \
	REQUIRED("count", NUMBER)))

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
		.description = "Runs a command in the sandbox, and gives its exit code and output. "
			       "When it ends, so does every process that it started.",
		.takes = SCHEMA("Command", SHELL_REQUEST_FIELDS),
		.gives = RESULT,
		.run = run_to_end, .flags = OPERATION_OPENS_SANDBOX,
	},
	{
		.name = "execStream", .route = "POST /api/shell/exec_stream",
		.summary = "Run a command, and get its output as it comes",
		.description = "Hanging up ends the command.",
		.takes = SHELL_COMMAND,
		.gives = RESULT, .output = OUTPUT_COMMAND,
		.run = run_to_end, .flags = OPERATION_OPENS_SANDBOX,
	},
	{
		.name = "execBackground", .route = "POST /api/shell/exec_bg",
		.summary = "Start a job",
		.description = "Fails with too_many past shell.max_concurrent_jobs in the plugin.",
		.takes = SHELL_COMMAND,
		.gives = AN_OBJECT(SCHEMA("StartedJob",
			REQUIRED("job_id", TEXT, .keywords = "{\"pattern\": \"^job-\"}"),
			REQUIRED("argv", TEXT_LIST), REQUIRED("sandbox", TEXT))),
		.run = start_job, .flags = OPERATION_OPENS_SANDBOX,
	},
	{
		.name = "jobStatus", .route = "POST /api/shell/status",
		.summary = "A job, with its output so far",
		.takes = JOB_ID,
		.gives = AN_OBJECT(SCHEMA("JobStatus", REQUIRED("job", OBJECT,
			.schema = SCHEMA(NULL, JOB_FIELDS, OUTPUT_FIELDS)))),
		.run = show_job, .flags = OPERATION_READS_ONLY,
	},
	{
		.name = "killJob", .verb = "kill", .route = "POST /api/shell/kill",
		.takes = JOB_ID,
		.gives = AN_OBJECT(SCHEMA("JobKill",
			REQUIRED("job_id", TEXT), REQUIRED("killed", SWITCH), JOB_STATE,
			OPTIONAL("reason", TEXT, .help = "Why nothing was killed."))),
		.run = kill_job,
	},
	{
		.name = "listJobs", .route = "GET /api/shell/list",
		.summary = "List the plugin's jobs",
		.gives = JOB_LIST,
		.run = list_jobs, .flags = OPERATION_READS_ONLY,
	},
	{
		.name = "listSandboxJobs", .route = "GET /api/sandboxes/{id}/jobs",
		.summary = "List a sandbox's jobs",
		.gives = JOB_LIST,
		.run = list_jobs, .flags = OPERATION_READS_ONLY,
	},
	{ 0 },
};
/* clang-format on */
