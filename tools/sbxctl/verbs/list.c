/* list: the sandboxes. */
#include "tools/sbxctl/layout.h"
#include "tools/sbxctl/report.h"

static int print_sandboxes(struct invocation *call, json_t *report)
{
	static const struct column columns[] = {
		{ "ID", "id" },
		{ "NAME", "name" },
		{ "STATE", "state" },
		{ "CREATED", "created_at_ms" },
		{ "EXPIRES", "expires_at_ms" },
		{ "SIZE", "bytes" },
		{ "BASE", "base" },
		{ 0 },
	};

	return layout_table(&call->out, columns, report);
}

int verb_list(struct invocation *call, struct sbx_error *err)
{
	_cleanup_free_ char *json = NULL;

	int r = sbx_list(call->sbx, flag_value(call, FLAG_PLUGIN), flag_value(call, FLAG_STATE),
			 &json, err);
	return r < 0 ? r : report_print(call, json, print_sandboxes, err);
}
