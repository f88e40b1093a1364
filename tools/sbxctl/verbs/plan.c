/* plan: what run would launch. */
#include "tools/sbxctl/foreground.h"
#include "tools/sbxctl/layout.h"
#include "tools/sbxctl/report.h"

/* The long parts get a section each, and the rest is an outline. */
static int print_plan(struct invocation *call, json_t *report)
{
	static const struct column mount_columns[] = {
		{ "MOUNT", "kind" },
		{ "AT", "dest" },
		{ "FROM", "source" },
		{ 0 },
	};
	static const char *const sections[] = { "mounts", "notes", "profile" };
	_cleanup_json_ json_t *rest = json_copy(report);
	const json_t *mounts = json_object_get(report, "mounts");
	const char *profile = report_string(report, "profile");
	struct output *out = &call->out;
	const json_t *note;
	size_t index;

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		json_object_del(rest, sections[i]);
	if (!rest || layout_outline(out, rest) < 0)
		return -ENOMEM;
	json_array_foreach(json_object_get(report, "notes"), index, note) {
		output_printf(out, "note: ");
		output_line(out, json_string_value(note));
	}
	if (*profile)
		output_printf(out, "\n%s", profile);
	if (json_array_size(mounts) > 0)
		output_printf(out, "\n");
	return layout_table(out, mount_columns, mounts);
}

int verb_plan(struct invocation *call, struct sbx_error *err)
{
	_cleanup_free_ char *json = NULL;

	int r = foreground_inherit_cwd(call, err);
	if (r >= 0)
		r = sbx_plan(call->sbx, call->arguments.options, call->arguments.command,
			     flag_value(call, FLAG_OS), &json, err);
	return r < 0 ? r : report_print(call, json, print_plan, err);
}
