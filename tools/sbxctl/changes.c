/* Printing a list of changed paths. */
#include "tools/sbxctl/changes.h"

#include "common/text.h"

static const char *style_of(enum sbx_change_kind kind)
{
	if (kind == SBX_ADDED)
		return STYLE_GREEN;
	return kind == SBX_DELETED || kind == SBX_CONFLICTED ? STYLE_RED : STYLE_YELLOW;
}

void changes_print_entry(struct output *out, const struct sbx_changes *changes, size_t index)
{
	enum sbx_change_kind kind = sbx_changes_kind(changes, index);

	output_style(out, style_of(kind));
	output_printf(out, "%c", kind);
	output_style(out, STYLE_RESET);
	output_write(out, "\t", 1);
	output_quoted(out, sbx_changes_path(changes, index));
}

static void print_lines(struct invocation *call, const struct sbx_changes *changes)
{
	struct output *out = &call->out;
	bool nul = has_flag(call, FLAG_NUL);

	for (size_t i = 0; i < sbx_changes_count(changes); i++) {
		const char *path = sbx_changes_path(changes, i);

		if (nul && !out->terminal)
			output_printf(out, "%c\t%s", sbx_changes_kind(changes, i), path);
		else if (streq(call->verb->name, "restore"))
			output_quoted(out, path);
		else
			changes_print_entry(out, changes, i);
		output_printf(out, "%c", nul ? '\0' : '\n');
	}
}

int changes_print(struct invocation *call, const struct sbx_changes *changes, struct sbx_error *err)
{
	_cleanup_free_ char *json = NULL;
	size_t ignored = sbx_changes_ignored(changes);

	console_end_progress(&call->console);
	if (has_flag(call, FLAG_JSON)) {
		int r = sbx_changes_json(changes, &json, err);
		if (r < 0)
			return r;
		output_json(&call->out, json);
	} else {
		print_lines(call, changes);
	}

	int r = output_flush(&call->out, err);
	if (r >= 0 && ignored > 0)
		console_note(&call->console, "left out %zu ignored file%s; --ignored takes %s in",
			     ignored, plural(ignored), ignored == 1 ? "it" : "them");
	return r;
}
