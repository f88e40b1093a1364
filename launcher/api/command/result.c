/* A result: how a command ended, and its captured output. */
#include "launcher/api/command/command.h"
#include "launcher/state/capture.h"

enum {
	STATUS_TIMEOUT = 124,
	STATUS_UNKNOWN = 125,
	STATUS_SIGNAL = 128,
};

struct sbx_result {
	json_t *outcome;
	struct buffer output[2];
	bool truncated[2];
};

int result_new(json_t *outcome, const int captures[2], struct sbx_result **ret,
	       struct sbx_error *err)
{
	_cleanup_(sbx_result_freep) struct sbx_result *result = calloc(1, sizeof(*result));

	if (!result)
		return error_oom(err);
	result->outcome = json_incref(outcome);

	for (size_t i = 0; i < ARRAY_SIZE(result->output); i++) {
		uint64_t offset = 0;

		int r = captures[i] < 0 ? 0
					: capture_read(captures[i], &offset, &result->output[i]);
		if (r < 0)
			return error_errno(err, r, "cannot read the command's output");
		result->truncated[i] = r > 0;
	}
	*ret = TAKE_PTR(result);
	return 0;
}

void sbx_result_free(struct sbx_result *result)
{
	if (!result)
		return;
	json_decref(result->outcome);
	buffer_clear(&result->output[0]);
	buffer_clear(&result->output[1]);
	free(result);
}

static json_t *field(const struct sbx_result *result, const char *name)
{
	return json_object_get(result->outcome, name);
}

int sbx_result_exit_code(const struct sbx_result *result)
{
	const json_t *code = field(result, "exit_code");

	return json_is_integer(code) ? (int)json_integer_value(code) : -1;
}

int sbx_result_signal(const struct sbx_result *result)
{
	return (int)json_integer_value(field(result, "signal"));
}

bool sbx_result_timed_out(const struct sbx_result *result)
{
	return json_is_true(field(result, "timed_out"));
}

int sbx_result_status(const struct sbx_result *result)
{
	if (sbx_result_timed_out(result))
		return STATUS_TIMEOUT;
	if (sbx_result_signal(result))
		return STATUS_SIGNAL + sbx_result_signal(result);
	return sbx_result_exit_code(result) < 0 ? STATUS_UNKNOWN : sbx_result_exit_code(result);
}

const char *sbx_result_limit(const struct sbx_result *result)
{
	return json_string_value(field(result, "limit"));
}

static bool is_output(enum sbx_stream stream)
{
	return stream == SBX_STDOUT || stream == SBX_STDERR;
}

const char *sbx_result_output(const struct sbx_result *result, enum sbx_stream stream,
			      size_t *ret_size)
{
	const struct buffer *output = is_output(stream) ? &result->output[stream - 1] : NULL;

	if (ret_size)
		*ret_size = output ? output->size : 0;
	return output && output->data ? output->data : "";
}

bool sbx_result_truncated(const struct sbx_result *result, enum sbx_stream stream)
{
	return is_output(stream) && result->truncated[stream - 1];
}

const char *sbx_result_hint(const struct sbx_result *result, size_t index)
{
	return json_string_value(json_array_get(field(result, "hints"), index));
}

json_t *result_describe_output(const struct sbx_result *result)
{
	const struct buffer *output = result->output;

	return json_pack("{s:O?,s:o,s:o,s:b,s:b}", "limit", field(result, "limit"), "stdout",
			 json_text_sized(output[0].data, output[0].size), "stderr",
			 json_text_sized(output[1].data, output[1].size), "stdout_truncated",
			 result->truncated[0], "stderr_truncated", result->truncated[1]);
}

int sbx_result_json(const struct sbx_result *result, char **ret_json, struct sbx_error *err)
{
	json_t *denials = field(result, "denials");

	_cleanup_json_ json_t *json = json_pack(
		"{s:O?,s:O?,s:O?,s:O?,s:b,s:n,s:I}", "sandbox", field(result, "sandbox"), "step_id",
		field(result, "step_id"), "exit_code", field(result, "exit_code"), "signal",
		field(result, "signal"), "timed_out", sbx_result_timed_out(result), "limit",
		"duration_ms", json_integer_value(field(result, "duration_ms")));
	if (json_object_update_new(json, result_describe_output(result)) < 0 ||
	    json_object_set_new(json, "denials", denials ? json_incref(denials) : json_array()) < 0)
		return error_oom(err);
	return json_to_text(json, ret_json, err);
}
