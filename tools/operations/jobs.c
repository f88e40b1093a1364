/* The operations that start, follow and end jobs. An "own" job is one of the call's sandbox. */
#include "common/clock.h"
#include "common/text.h"
#include "tools/operations/commands.h"

enum {
	JOB_POLL_MS = 50,
};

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

static int read_job(struct call *call, json_t **ret, struct sbx_error *err)
{
	char *report;

	int r = sbx_job_status(call->service->sbx, field_text(call->arguments, "job_id"), &report,
			       err);
	if (r < 0)
		return r;
	return (*ret = json_from_report(report)) ? 0 : error_oom(err);
}

/* A tool reaches only the jobs of its one sandbox. */
static int read_own_job(struct call *call, json_t **ret, struct sbx_error *err)
{
	_cleanup_json_ json_t *job = NULL;

	int r = read_job(call, &job, err);
	if (r < 0 && r != -ENOENT)
		return r;
	if (!job || !streq(field_text(job, "sandbox"), sbx_sandbox_id(call->sandbox)))
		return error_set(err, -ENOENT, "no job '%.100s'; job_list shows them",
				 field_text(call->arguments, "job_id"));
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
		sleep_ms(JOB_POLL_MS);
	}
	if (field_switch(job, "stdout_truncated") || field_switch(job, "stderr_truncated"))
		note_cut_output(call);
	return call_return(call, job, err);
}

/* The client gets the job's output, so the job's sandbox counts as served. */
static int show_job(struct call *call, struct sbx_error *err)
{
	_cleanup_json_ json_t *job = NULL;

	int r = read_job(call, &job, err);
	if (r >= 0)
		r = service_open_sandbox(call->service, field_text(job, "sandbox"), true,
					 &call->shared, err);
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

const struct operation job_operations[] = {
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
