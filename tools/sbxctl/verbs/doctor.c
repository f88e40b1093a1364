/* doctor: whether this machine can run sandboxes, and the cure where it cannot. */
#include "common/text.h"
#include "tools/sbxctl/report.h"

static const char *style_of(const char *status)
{
	if (streq(status, "ok"))
		return STYLE_GREEN;
	return streq(status, "warning") ? STYLE_YELLOW : STYLE_RED;
}

static int print_checks(struct invocation *call, json_t *report)
{
	const json_t *checks = json_object_get(report, "checks");
	struct output *out = &call->out;
	const json_t *check;
	size_t index;

	json_array_foreach(checks, index, check) {
		const char *status = report_string(check, "status");
		const char *cure = report_string(check, "cure");

		output_style(out, style_of(status));
		output_printf(out, "%-9s", status);
		output_style(out, STYLE_RESET);
		output_printf(out, "%s: ", report_string(check, "name"));
		output_line(out, report_string(check, "detail"));
		if (*cure) {
			output_printf(out, "%-9scure: ", "");
			output_line(out, cure);
		}
	}
	return 0;
}

int verb_doctor(struct invocation *call, struct sbx_error *err)
{
	_cleanup_free_ char *json = NULL;

	int unfit = sbx_doctor(NULL, &json, err);
	if (unfit < 0)
		return unfit;

	int r = report_print(call, json, print_checks, err);
	if (r < 0)
		return r;
	return unfit ? STATUS_FAILURE : 0;
}
