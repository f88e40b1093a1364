/* The verbs that take checkpoints, list them and go back to one. */
#include <inttypes.h>

#include "tools/sbxctl/report.h"
#include "tools/sbxctl/verbs/table.h"

static int verb_checkpoint(struct invocation *call, struct sbx_error *err)
{
	int64_t number;

	int r = sbx_checkpoint(call->sandbox, flag_value(call, FLAG_LABEL), &number, err);
	if (r < 0)
		return r;
	if (!has_flag(call, FLAG_JSON)) {
		output_printf(&call->out, "%" PRId64 "\n", number);
		return 0;
	}

	_cleanup_json_ json_t *report = json_pack("{s:I}", "number", (json_int_t)number);
	return report_value(call, report, err);
}

static int print_history(struct invocation *call, json_t *history)
{
	static const struct column columns[] = {
		{ "NUMBER", "number" },
		{ "TAKEN", "at_ms" },
		{ "AUTOMATIC", "automatic" },
		{ "FILES", "files" },
		{ "PROGRAMS", "programs" },
		{ "LABEL", "label" },
		{ 0 },
	};
	const json_t *checkpoint;
	size_t index;

	json_array_foreach(history, index, checkpoint) {
		_cleanup_buffer_ struct buffer paths = { 0 };

		if (json_array_size(json_object_get(checkpoint, "left_out")) == 0)
			continue;
		if (format_field(&paths, checkpoint, "left_out") < 0)
			return -ENOMEM;
		console_note(&call->console,
			     "checkpoint %" JSON_INTEGER_FORMAT " leaves out large files: %s",
			     report_integer(checkpoint, "number"), paths.data);
	}
	return format_table(&call->out, columns, history);
}

static int verb_history(struct invocation *call, struct sbx_error *err)
{
	char *json = NULL;

	int r = sbx_history(call->sandbox, &json, err);
	return r < 0 ? r : report_print(call, json, print_history, err);
}

static int verb_rollback(struct invocation *call, struct sbx_error *err)
{
	_cleanup_(sbx_changes_freep) struct sbx_changes *changes = NULL;

	int r = sbx_rollback(call->sandbox, checkpoint_number(operand(call, 1)), &changes, err);
	return r < 0 ? r : changes_print(call, changes, err);
}

/* clang-format off */
const struct verb history_verbs[] = {
	{
		.heading = "Go back in time",
		.name = "checkpoint",
		.summary = "mark the workspace as it is now, and print the number",
		.description =
			"A checkpoint holds the whole workspace, with ignored output, but not the "
			"home or private git. sbx also takes one when a command that changed "
			"something ends, and after two still seconds.",
		.operands = { AT_MOST_ONE("ID") },
		.flags = TAKES(LABEL) | TAKES(JSON),
		.run = verb_checkpoint, .needs = NEEDS_SANDBOX,
	},
	{
		.name = "history",
		.summary = "list the checkpoints",
		.description =
			"The oldest comes first, and 0 is the start. Each has the number of paths "
			"that the step before it touched, and the programs that wrote them.",
		.operands = { AT_MOST_ONE("ID") },
		.flags = TAKES(JSON),
		.run = verb_history, .needs = NEEDS_SANDBOX,
	},
	{
		.name = "rollback",
		.summary = "make the workspace what it was at a checkpoint",
		.description =
			"Without a checkpoint it takes back the last step. It takes a checkpoint "
			"first, so it can itself be taken back. Running commands go on, and see "
			"the result.",
		.operands = { AT_MOST_ONE("ID"), AT_MOST_ONE("CHECKPOINT") },
		.flags = TAKES(JSON),
		.run = verb_rollback, .needs = NEEDS_SANDBOX,
	},
	{ 0 },
};
/* clang-format on */
