/* sweep: removes what has expired or lost its owner. */
#include "tools/sbxctl/changes.h"
#include "tools/sbxctl/report.h"

static void print_group(struct output *out, const char *outcome, const json_t *sandboxes)
{
	const json_t *sandbox;
	size_t index;

	json_array_foreach(sandboxes, index, sandbox) {
		const char *name = report_string(sandbox, "name");

		output_printf(out, "%s ", outcome);
		output_quoted(out, report_string(sandbox, "id"));
		if (*name)
			output_printf(out, " (%s)", name);
		output_printf(out, ": ");
		output_line(out, report_string(sandbox, "reason"));
	}
}

static void print_count(struct output *out, const char *outcome, json_int_t count, const char *noun)
{
	if (count > 0)
		output_printf(out, "%s %zu %s%s\n", outcome, (size_t)count, noun,
			      plural((size_t)count));
}

static int print_sweep(struct invocation *call, json_t *report)
{
	const char *removed = has_flag(call, FLAG_DRY_RUN) ? "would remove" : "removed";

	print_group(&call->out, removed, json_object_get(report, "removed"));
	print_count(&call->out, removed, report_integer(report, "jobs"), "finished job");
	print_count(&call->out, removed, report_integer(report, "undo_records"), "undo record");
	print_group(&call->out, "spared", json_object_get(report, "kept"));
	print_group(&call->out, "could not remove", json_object_get(report, "failed"));
	return 0;
}

int verb_sweep(struct invocation *call, struct sbx_error *err)
{
	_cleanup_free_ char *json = NULL;
	unsigned flags = flag_bits(call, FLAG_DRY_RUN, SBX_SWEEP_DRY_RUN) |
			 flag_bits(call, FLAG_FORCE, SBX_SWEEP_FORCE) |
			 flag_bits(call, FLAG_OLDER_THAN, SBX_SWEEP_OLDER_THAN);

	int failed = sbx_sweep(call->sbx, flags, flag_duration(call, FLAG_OLDER_THAN), &json, err);
	if (failed < 0)
		return failed;

	int r = report_print(call, json, print_sweep, err);
	if (r >= 0)
		r = output_flush(&call->out, err);
	if (r >= 0 && failed > 0)
		return error_set(err, -EIO, "could not remove %d of them; the report says why",
				 failed);
	return r;
}
