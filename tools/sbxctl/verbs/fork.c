/* fork: a copy of a sandbox. */
#include "tools/sbxctl/report.h"

int verb_fork(struct invocation *call, struct sbx_error *err)
{
	_cleanup_(sbx_sandbox_closep) struct sbx_sandbox *copy = NULL;

	int r = sbx_fork(call->sandbox, call->arguments.options, flag_value(call, FLAG_NAME),
			 flag_duration(call, FLAG_TTL),
			 flag_bits(call, FLAG_CLEAN, SBX_CREATE_CLEAN), &copy, err);
	return r < 0 ? r : report_new_sandbox(call, copy, err);
}
