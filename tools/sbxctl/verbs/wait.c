/* wait: the end of a job. */
#include "tools/sbxctl/foreground.h"

int verb_wait(struct invocation *call, struct sbx_error *err)
{
	_cleanup_(sbx_result_freep) struct sbx_result *result = NULL;

	int r = sbx_job_wait(call->sbx, operand(call, 0), &result, err);
	return r < 0 ? r : foreground_report(call, result, err);
}
