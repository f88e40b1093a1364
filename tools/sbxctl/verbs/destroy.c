/* destroy: removes sandboxes. One that cannot be removed does not spare the others. */
#include "tools/sbxctl/report.h"

int verb_destroy(struct invocation *call, struct sbx_error *err)
{
	_cleanup_json_ json_t *report = json_array();
	int status = 0;

	STRV_FOREACH(ref, &call->arguments.operands) {
		_cleanup_error_ struct sbx_error failure = SBX_ERROR_INIT;

		int r = sbx_destroy(call->sbx, ref, &failure);
		if (r < 0) {
			console_error(&call->console, &failure);
			status = STATUS_FAILURE;
		} else if (r == 0) {
			console_note(&call->console, "there is no sandbox '%s' to destroy", ref);
		}
		if (json_array_append_new(report, json_pack("{s:o, s:b}", "sandbox", json_text(ref),
							    "removed", r > 0)) < 0)
			return error_oom(err);
	}

	int r = has_flag(call, FLAG_JSON) ? report_value(call, report, err) : 0;
	return r < 0 ? r : status;
}
