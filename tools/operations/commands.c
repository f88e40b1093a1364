/* The operations that run commands, and those that look after jobs. */
#include <inttypes.h>
#include <poll.h>

#include "common/clock.h"
#include "common/text.h"
#include "tools/operations/operation.h"

enum {
	/* Half of the requests that a server takes at once, so that status and kill get through. */
	MAX_COMMANDS = 128,
	JOB_POLL_MS = 50,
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

/* The sandbox was found, so -ENOENT from a start means a bad "cwd" argument. */
static int start_failure(int code, struct sbx_error *err)
{
	if (code == -ENOENT)
		err->code = -EINVAL;
	return err->code;
}

static void note_cut_output(struct call *call)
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

/* Among args it may be meant as text, so it is no error. But success is not a written file. */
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

static int start_request(struct call *call, json_t *request, struct sbx_error *err)
{
	_cleanup_(sbx_command_freep) struct sbx_command *command = NULL;
	_cleanup_strv_ struct strv argv = { 0 };
	_cleanup_free_ char *job_id = NULL;
	const struct shell *shell = &call->service->shell;

	int r = shell_make_command(shell, call->sandbox, request, SHELL_BACKGROUND, &argv, &command,
				   err);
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

static int start_job(struct call *call, struct sbx_error *err)
{
	return start_request(call, call->arguments, err);
}

static int start_line(struct call *call, struct sbx_error *err)
{
	const struct shell *shell = &call->service->shell;
	_cleanup_json_ json_t *request = NULL;

	if (!shell_runs_lines(shell) || json_is_array(json_object_get(call->arguments, "args")))
		return start_job(call, err);

	int r = shell_wrap_line(shell, call->sandbox, call->arguments, &request, err);
	return r < 0 ? r : start_request(call, request, err);
}

/* A tool reaches only the jobs of its one sandbox. */
static int read_own_job(struct call *call, json_t **ret, struct sbx_error *err)
{
	const char *id = field_text(call->arguments, "job_id");
	char *report;

	int r = sbx_job_status(call->service->sbx, id, &report, err);
	if (r < 0 && r != -ENOENT)
		return r;

	_cleanup_json_ json_t *job = r < 0 ? NULL : json_from_report(report);
	if (r >= 0 && !job)
		return error_oom(err);
	if (!job || !streq(field_text(job, "sandbox"), sbx_sandbox_id(call->sandbox)))
		return error_set(err, -ENOENT, "no job '%.100s'; job_list shows them", id);
	*ret = TAKE_PTR(job);
	return 0;
}

static int await_own_job(struct call *call, struct sbx_error *err)
{
	uint64_t asked_ms = field_number(call->arguments, "wait_ms");
	uint64_t until_ms = monotonic_ms();
	json_t *job;

	if (asked_ms > 0)
		until_ms += shell_timeout_ms(&call->service->shell, SHELL_FOREGROUND, asked_ms);
	for (;;) {
		int r = read_own_job(call, &job, err);
		if (r < 0)
			return r;
		if (!streq(field_text(job, "status"), "running") || monotonic_ms() >= until_ms ||
		    call->cancellation->requested)
			break;
		json_decref(job);
		poll(NULL, 0, JOB_POLL_MS);
	}
	if (field_switch(job, "stdout_truncated") || field_switch(job, "stderr_truncated"))
		note_cut_output(call);
	return call_return(call, job, err);
}

/* Its output comes from its sandbox, which is open from now on. */
static int show_job(struct call *call, struct sbx_error *err)
{
	char *report;

	int r = sbx_job_status(call->service->sbx, field_text(call->arguments, "job_id"), &report,
			       err);
	if (r < 0)
		return r;

	_cleanup_json_ json_t *job = json_from_report(report);
	if (!job)
		return error_oom(err);
	r = service_open_sandbox(call->service, field_text(job, "sandbox"), true, &call->shared,
				 err);
	return r < 0 ? r : call_return(call, json_pack("{s:O}", "job", job), err);
}

static int kill_job(struct call *call, struct sbx_error *err)
{
	return sbx_job_kill(call->service->sbx, field_text(call->arguments, "job_id"),
			    &call->report, err);
}

static int kill_own_job(struct call *call, struct sbx_error *err)
{
	_cleanup_json_ json_t *job = NULL;

	int r = read_own_job(call, &job, err);
	return r < 0 ? r : kill_job(call, err);
}

static int list_jobs(struct call *call, struct sbx_error *err)
{
	const char *ref = call->sandbox ? sbx_sandbox_id(call->sandbox) : NULL;
	char *report;

	int r = sbx_jobs(call->service->sbx, ref, &report, err);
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
#define STARTED_JOB AN_OBJECT(SCHEMA("StartedJob", \
	REQUIRED("job_id", TEXT, .keywords = "{\"pattern\": \"^job-\"}"), \
	REQUIRED("argv", TEXT_LIST), REQUIRED("sandbox", TEXT)))
#define KILLED_JOB AN_OBJECT(SCHEMA("JobKill", \
	REQUIRED("job_id", TEXT), REQUIRED("killed", SWITCH), JOB_STATE, \
	OPTIONAL("reason", TEXT, .help = "Why nothing was killed.")))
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
	{
		.name = "execBackground", .route = "POST /api/shell/exec_bg",
		.summary = "Start a job",
		.description = "Fails with too_many past shell.max_concurrent_jobs in the plugin.",
		.takes = SHELL_COMMAND,
		.gives = STARTED_JOB,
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
		.gives = KILLED_JOB,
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
		.run = list_jobs, .flags = OPERATION_OPENS_SANDBOX | OPERATION_READS_ONLY,
	},
	{
		.name = "startOwnJob", .tool = "job_start",
		.summary = "Start a command in the background",
		.description = "For a server, a watcher or a long build. It gives a job_id at once.",
		.takes = SCHEMA(NULL,
			REQUIRED("command", TEXT, .is_long = true, .keywords = "{\"minLength\": 1}",
				 .help = "A line as for the shell tool. With args, or where there is "
					 "no shell tool, as for run."),
			OPTIONAL("args", TEXT_LIST, .is_long = true),
			SHELL_SETTING_FIELDS),
		.gives = STARTED_JOB,
		.run = start_line, .flags = OPERATION_OPENS_SANDBOX | OPERATION_STARTS_JOB,
	},
	{
		.name = "awaitOwnJob", .tool = "job_output",
		.summary = "Read a job's status and output",
		.description = "Gives all that the job has written so far.",
		.takes = SCHEMA(NULL, REQUIRED("job_id", TEXT),
			OPTIONAL("wait_ms", NUMBER, .help = "First wait up to this long for its end.")),
		.gives = AN_OBJECT(SCHEMA(NULL, JOB_FIELDS, OUTPUT_FIELDS)),
		.run = await_own_job, .flags = OPERATION_OPENS_SANDBOX | OPERATION_READS_ONLY,
	},
	{
		.name = "killOwnJob", .tool = "job_kill", .verb = "kill",
		.takes = JOB_ID,
		.gives = KILLED_JOB,
		.run = kill_own_job, .flags = OPERATION_OPENS_SANDBOX,
	},
	{
		.name = "listOwnJobs", .tool = "job_list",
		.summary = "List the jobs",
		.gives = JOB_LIST,
		.run = list_jobs, .flags = OPERATION_OPENS_SANDBOX | OPERATION_READS_ONLY,
	},
	{ 0 },
};
/* clang-format on */
