/* kill: ends a job, and prints the status that it then has. */
#include "tools/sbxctl/report.h"

static int print_outcome(struct invocation *call, json_t *report)
{
	if (!json_is_true(json_object_get(report, "killed")))
		console_note(&call->console, "killed nothing: %s", report_string(report, "reason"));
	output_printf(&call->out, "%s\n", report_string(report, "status"));
	return 0;
}

int verb_kill(struct invocation *call, struct sbx_error *err)
{
	_cleanup_free_ char *json = NULL;

	int r = sbx_job_kill(call->sbx, operand(call, 0), &json, err);
	return r < 0 ? r : report_print(call, json, print_outcome, err);
}
