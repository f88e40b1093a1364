/* homes: those that outlast their sandboxes. */
#include "tools/sbxctl/layout.h"
#include "tools/sbxctl/report.h"

static int print_homes(struct invocation *call, json_t *report)
{
	static const struct column columns[] = {
		{ "NAME", "name" },
		{ "PLUGIN", "plugin" },
		{ "SIZE", "bytes" },
		{ "PATH", "path" },
		{ 0 },
	};

	return layout_table(&call->out, columns, report);
}

int verb_homes(struct invocation *call, struct sbx_error *err)
{
	_cleanup_free_ char *json = NULL;
	const char *plugin = flag_value(call, FLAG_PLUGIN);
	const char *unwanted = flag_value(call, FLAG_REMOVE);

	int r = unwanted ? sbx_home_remove(call->sbx, plugin, unwanted, err) : 0;
	if (r < 0)
		return r;
	if (unwanted && !has_flag(call, FLAG_JSON))
		return 0;

	r = sbx_homes(call->sbx, plugin, &json, err);
	return r < 0 ? r : report_print(call, json, print_homes, err);
}
