/* output: what a job has written. */
#include "tools/sbxctl/invocation.h"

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

static int print_as_json(struct invocation *call, struct sbx_error *err)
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

int verb_output(struct invocation *call, struct sbx_error *err)
{
	struct streams streams = { .out = &call->out };

	if (has_flag(call, FLAG_JSON))
		return print_as_json(call, err);

	output_open(&streams.errors, STDERR_FILENO, "standard error");
	int r = sbx_job_output(call->sbx, operand(call, 0), has_flag(call, FLAG_FOLLOW), on_output,
			       &streams, err);
	output_end_untrusted(streams.out);
	output_end_untrusted(&streams.errors);
	output_flush(&streams.errors, NULL);
	output_clear(&streams.errors);
	return r < 0 ? r : 0;
}
