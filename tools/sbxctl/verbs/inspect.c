/* inspect: all that is known of one sandbox. */
#include "tools/sbxctl/layout.h"
#include "tools/sbxctl/report.h"

static int print_details(struct invocation *call, json_t *report)
{
	return layout_outline(&call->out, report);
}

int verb_inspect(struct invocation *call, struct sbx_error *err)
{
	_cleanup_free_ char *json = NULL;

	int r = sbx_inspect(call->sandbox, &json, err);
	return r < 0 ? r : report_print(call, json, print_details, err);
}
