/* The routes that run commands, and those that look after jobs. */
#include "tools/cli/handles.h"
#include "tools/serve/handlers.h"
#include "tools/serve/sse.h"

struct launch {
	struct lease *lease;
	struct sbx_command *command;
	struct strv argv;
};

static void launch_clear(struct launch *launch)
{
	sbx_command_free(launch->command);
	strv_clear(&launch->argv);
	lease_release(launch->lease);
}

static int launch_prepare(struct call *call, enum shell_mode mode, struct launch *launch,
			  struct sbx_error *err)
{
	const char *ref = call->ref ? call->ref : field_text(call->fields, "sandbox");

	int r = service_lease(call->service, ref, &launch->lease, err);
	if (r < 0)
		return r;
	if (!call->ref)
		json_object_del(call->fields, "sandbox");
	return shell_make_command(&call->service->shell, launch->lease->sandbox, call->fields, mode,
				  &launch->argv, &launch->command, err);
}

/* Once the sandbox is found, what is missing is the request's cwd, and not the resource. */
static int launch_failure(int code, struct sbx_error *err)
{
	if (code == -ENOENT)
		err->code = -EINVAL;
	return err->code;
}

static int run_to_end(struct call *call, const struct output_sink *sink, char **ret_json,
		      struct sbx_error *err)
{
	_cleanup_(launch_clear) struct launch launch = { 0 };
	_cleanup_(sbx_result_freep) struct sbx_result *result = NULL;

	int r = launch_prepare(call, SHELL_FOREGROUND, &launch, err);
	if (r < 0)
		return r;
	r = run_command(launch.lease->sandbox, launch.command, sink, &call->cancellation, &result,
			err);
	return r < 0 ? launch_failure(r, err) : sbx_result_json(result, ret_json, err);
}

int handle_exec(struct call *call, struct sbx_error *err)
{
	char *result = NULL;
	int r = run_to_end(call, NULL, &result, err);

	return r < 0 ? r : reply_report(&call->reply, result, err);
}

struct stream {
	struct call *call;
	struct buffer held[SBX_STDERR + 1];
};

static void stream_clear(struct stream *stream)
{
	for (size_t i = 0; i < ARRAY_SIZE(stream->held); i++)
		buffer_clear(&stream->held[i]);
}

static int on_started(void *userdata)
{
	struct call *call = ((struct stream *)userdata)->call;

	call->reply.media_type = "text/event-stream";
	return call->flush(call);
}

static int on_output(void *userdata, enum sbx_stream which, const void *data, size_t size)
{
	struct stream *stream = userdata;
	struct call *call = stream->call;
	int r = sse_append_text(&call->reply.body, which == SBX_STDOUT ? "stdout" : "stderr",
				&stream->held[which], data, size);

	return r < 0 || call->reply.body.size == 0 ? r : call->flush(call);
}

/* Once the status has gone out, an error can only be an event. */
static int end_with_error(struct call *call, struct sbx_error *err)
{
	_cleanup_json_ json_t *json = failure_to_json(err);
	_cleanup_free_ char *text = NULL;

	if (json_to_text(json, &text, NULL) < 0 || sse_append(&call->reply.body, "error", text) < 0)
		return err->code;
	return 0;
}

int handle_exec_stream(struct call *call, struct sbx_error *err)
{
	_cleanup_(stream_clear) struct stream stream = { .call = call };
	const struct output_sink sink = { on_started, on_output, &stream };
	_cleanup_free_ char *result = NULL;

	int r = run_to_end(call, &sink, &result, err);
	if (r < 0)
		return call->reply.media_type ? end_with_error(call, err) : r;

	r = on_output(&stream, SBX_STDOUT, NULL, 0);
	if (r >= 0)
		r = on_output(&stream, SBX_STDERR, NULL, 0);
	if (r >= 0)
		r = sse_append(&call->reply.body, "exit", result);
	return r < 0 ? error_errno(err, r, "cannot end the stream") : 0;
}

int handle_exec_bg(struct call *call, struct sbx_error *err)
{
	_cleanup_(launch_clear) struct launch launch = { 0 };
	const struct shell *shell = &call->service->shell;
	_cleanup_free_ char *job_id = NULL;

	int r = launch_prepare(call, SHELL_BACKGROUND, &launch, err);
	if (r < 0)
		return r;

	struct sbx_sandbox *sandbox = launch.lease->sandbox;
	r = sbx_job_start(sandbox, launch.command, shell->max_concurrent_jobs,
			  shell->job_retention_ms, &job_id, err);
	if (r < 0)
		return launch_failure(r, err);
	return reply_json(&call->reply,
			  json_pack("{s:s, s:o, s:s}", "job_id", job_id, "argv",
				    json_text_list(&launch.argv), "sandbox",
				    sbx_sandbox_id(sandbox)),
			  err);
}

int handle_job_status(struct call *call, struct sbx_error *err)
{
	char *job;
	int r = sbx_job_status(call->service->sbx, field_text(call->fields, "job_id"), &job, err);

	if (r < 0)
		return r;
	return reply_json(&call->reply, json_pack("{s:o}", "job", report_to_json(job)), err);
}

int handle_job_kill(struct call *call, struct sbx_error *err)
{
	char *report;
	int r = sbx_job_kill(call->service->sbx, field_text(call->fields, "job_id"), &report, err);

	return r < 0 ? r : reply_report(&call->reply, report, err);
}

int handle_job_list(struct call *call, struct sbx_error *err)
{
	char *report;
	int r = sbx_jobs(call->service->sbx, call->ref, &report, err);
	if (r < 0)
		return r;

	json_t *jobs = report_to_json(report);
	json_int_t count = (json_int_t)json_array_size(jobs);
	return reply_json(&call->reply, json_pack("{s:o, s:I}", "jobs", jobs, "count", count), err);
}
