/* jobs: the detached commands. */
#include "tools/sbxctl/layout.h"
#include "tools/sbxctl/report.h"

static int print_jobs(struct invocation *call, json_t *report)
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

	return layout_table(&call->out, columns, report);
}

int verb_jobs(struct invocation *call, struct sbx_error *err)
{
	_cleanup_free_ char *json = NULL;

	int r = sbx_jobs(call->sbx, operand(call, 0), &json, err);
	return r < 0 ? r : report_print(call, json, print_jobs, err);
}
