/* fetch: a sandbox's commits, to a new branch of its base. */
#include "tools/sbxctl/changes.h"
#include "tools/sbxctl/report.h"

static int print_branch(struct invocation *call, json_t *report)
{
	size_t count = (size_t)report_integer(report, "commits");

	console_note(&call->console, "fetched %zu commit%s, up to %.12s", count, plural(count),
		     report_string(report, "commit"));
	output_quoted(&call->out, report_string(report, "branch"));
	output_printf(&call->out, "\n");
	return 0;
}

int verb_fetch(struct invocation *call, struct sbx_error *err)
{
	_cleanup_free_ char *json = NULL;

	int r = sbx_fetch(call->sandbox, flag_value(call, FLAG_BRANCH), &json, err);
	return r < 0 ? r : report_print(call, json, print_branch, err);
}
