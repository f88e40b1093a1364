/* exec: a command in an existing sandbox, in the foreground or as a job. */
#include "tools/cli/signals.h"
#include "tools/sbxctl/foreground.h"
#include "tools/sbxctl/report.h"

static int detach(struct invocation *call, struct sbx_error *err)
{
	_cleanup_free_ char *job_id = NULL;

	int r = sbx_job_start(call->sandbox, call->arguments.command, 0, 0, &job_id, err);
	return r < 0 ? r : report_id(call, "job_id", job_id, err);
}

int verb_exec(struct invocation *call, struct sbx_error *err)
{
	_cleanup_(sbx_child_freep) struct sbx_child *child = NULL;

	if (has_flag(call, FLAG_DETACH))
		return detach(call, err);

	int watch = signals_watch(err);
	if (watch < 0)
		return watch;

	int r = foreground_start(call, &child, err);
	return r < 0 ? r : foreground_finish(call, child, watch, NULL, err);
}
