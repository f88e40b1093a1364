/* The verbs that follow and end jobs. */
#include "tools/sbxctl/foreground.h"
#include "tools/sbxctl/report.h"
#include "tools/sbxctl/verbs/table.h"

static int verb_jobs(struct invocation *call, struct sbx_error *err)
{
	static const struct column columns[] = {
		{ "JOB", "id" },
		{ "SANDBOX", "sandbox" },
		{ "STATUS", "status" },
		{ "EXIT", "exit_code" },
		{ "STARTED", "started_at_ms" },
		{ "COMMAND", "argv" },
		{ 0 },
	};
	char *json = NULL;

	int r = sbx_jobs(call->sbx, operand(call, 0), &json, err);
	return r < 0 ? r : report_table(call, json, columns, err);
}

struct streams {
	struct output *out;
	struct output errors;
};

static int on_output(void *userdata, enum sbx_stream stream, const void *data, size_t size)
{
	struct streams *streams = userdata;
	struct output *to = stream == SBX_STDOUT ? streams->out : &streams->errors;

	output_untrusted(to, data, size);
	return output_flush(to, NULL);
}

static int print_job_as_json(struct invocation *call, struct sbx_error *err)
{
	_cleanup_(sbx_result_freep) struct sbx_result *result = NULL;
	_cleanup_free_ char *json = NULL;
	const char *job_id = operand(call, 0);

	int r = has_flag(call, FLAG_FOLLOW) ? sbx_job_wait(call->sbx, job_id, &result, err) : 0;
	/* A job that has failed has no result, but it has a status and some output. */
	if (r >= 0 || r == -EIO)
		r = sbx_job_status(call->sbx, job_id, &json, err);
	if (r < 0)
		return r;
	output_json(&call->out, json);
	return 0;
}

static int verb_output(struct invocation *call, struct sbx_error *err)
{
	struct streams streams = { .out = &call->out };

	if (has_flag(call, FLAG_JSON))
		return print_job_as_json(call, err);

	output_open(&streams.errors, STDERR_FILENO, "standard error");
	int r = sbx_job_output(call->sbx, operand(call, 0), has_flag(call, FLAG_FOLLOW), on_output,
			       &streams, err);
	output_end_untrusted(streams.out);
	output_end_untrusted(&streams.errors);
	output_flush(&streams.errors, NULL);
	output_clear(&streams.errors);
	return r < 0 ? r : 0;
}

static int verb_wait(struct invocation *call, struct sbx_error *err)
{
	_cleanup_(sbx_result_freep) struct sbx_result *result = NULL;

	int r = sbx_job_wait(call->sbx, operand(call, 0), &result, err);
	return r < 0 ? r : foreground_report(call, result, err);
}

static int print_outcome(struct invocation *call, json_t *report)
{
	if (!json_is_true(json_object_get(report, "killed")))
		console_note(&call->console, "killed nothing: %s", report_string(report, "reason"));
	output_printf(&call->out, "%s\n", report_string(report, "status"));
	return 0;
}

static int verb_kill(struct invocation *call, struct sbx_error *err)
{
	char *json = NULL;

	int r = sbx_job_kill(call->sbx, operand(call, 0), &json, err);
	return r < 0 ? r : report_print(call, json, print_outcome, err);
}

/* clang-format off */
const struct verb job_verbs[] = {
	{
		.heading = "Follow jobs",
		.name = "jobs",
		.summary = "list the jobs of one sandbox, or of all",
		.description = "A job is a command started by exec --detach, or through a server.",
		.operands = { AT_MOST_ONE("ID") },
		.flags = TAKES(JSON),
		.run = verb_jobs, .needs = NEEDS_STATE,
	},
	{
		.name = "output",
		.summary = "print what a job has written",
		.description =
			"Its stdout goes to stdout and its stderr to stderr. On a terminal, "
			"control characters are escaped.",
		.operands = { ONE("JOB") },
		.flags = TAKES(FOLLOW) | TAKES(JSON),
		.run = verb_output, .needs = NEEDS_STATE,
	},
	{
		.name = "wait",
		.summary = "wait for a job, and exit as it did",
		.description = "Interrupting the wait leaves the job running.",
		.operands = { ONE("JOB") },
		.flags = TAKES(JSON),
		.relays_status = true,
		.run = verb_wait, .needs = NEEDS_STATE,
	},
	{
		.name = "kill",
		.summary = "end a job and all that it started",
		.description = "A job that has already ended is no failure.",
		.operands = { ONE("JOB") },
		.flags = TAKES(JSON),
		.run = verb_kill, .needs = NEEDS_STATE,
	},
	{ 0 },
};
/* clang-format on */
