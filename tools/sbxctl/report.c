/* Passing reports on, and reading them. */
#include "tools/sbxctl/report.h"

#include <time.h>

int report_parse(const char *json, json_t **ret, struct sbx_error *err)
{
	json_t *report = json_loads(json, JSON_ALLOW_NUL, NULL);

	if (!report)
		return error_oom(err);
	*ret = report;
	return 0;
}

const char *report_string(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

json_int_t report_integer(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

int report_print(struct invocation *call, const char *json, report_fn *for_a_person,
		 struct sbx_error *err)
{
	_cleanup_json_ json_t *report = NULL;

	console_end_progress(&call->console);
	if (has_flag(call, FLAG_JSON)) {
		output_json(&call->out, json);
		return 0;
	}

	int r = report_parse(json, &report, err);
	if (r < 0)
		return r;
	return for_a_person(call, report) < 0 ? error_oom(err) : 0;
}

int report_value(struct invocation *call, const json_t *report, struct sbx_error *err)
{
	_cleanup_free_ char *json = NULL;

	int r = json_to_text(report, &json, err);
	if (r < 0)
		return r;
	console_end_progress(&call->console);
	output_json(&call->out, json);
	return 0;
}

int report_id(struct invocation *call, const char *key, const char *id, struct sbx_error *err)
{
	if (has_flag(call, FLAG_JSON)) {
		_cleanup_json_ json_t *report = json_pack("{s:s}", key, id);

		int r = report_value(call, report, err);
		if (r < 0)
			return r;
	} else {
		console_end_progress(&call->console);
		output_printf(&call->out, "%s\n", id);
	}
	return output_flush(&call->out, err);
}

int report_new_sandbox(struct invocation *call, struct sbx_sandbox *sandbox, struct sbx_error *err)
{
	const char *id = sbx_sandbox_id(sandbox);

	int r = report_id(call, "id", id, err);
	if (r < 0 && !has_flag(call, FLAG_NAME))
		sbx_destroy(call->sbx, id, NULL);
	return r;
}

struct time_text format_time(json_int_t epoch_ms)
{
	struct time_text result = { "" };
	time_t seconds = (time_t)(epoch_ms / 1000);
	struct tm local;

	if (!localtime_r(&seconds, &local) ||
	    !strftime(result.text, sizeof(result.text), "%F %T %Z", &local))
		return (struct time_text){ "?" };
	return result;
}
