/* create: a sandbox that stays. */
#include "tools/sbxctl/report.h"

int verb_create(struct invocation *call, struct sbx_error *err)
{
	int r = sbx_create(call->sbx, call->arguments.options, flag_value(call, FLAG_NAME),
			   flag_duration(call, FLAG_TTL), 0, &call->sandbox, err);

	return r < 0 ? r : report_new_sandbox(call, call->sandbox, err);
}
