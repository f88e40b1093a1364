/* diff: a sandbox's changes as a git patch. */
#include "common/text.h"
#include "tools/sbxctl/patch_view.h"
#include "tools/sbxctl/report.h"

static int collect(void *buffer, const void *data, size_t size)
{
	return buffer_append(buffer, data, size);
}

static int print_as_json(struct invocation *call, unsigned flags, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer patch = { 0 };

	int left_out = sbx_diff(call->sandbox, pathspecs(call), flags, collect, &patch, err);
	if (left_out < 0)
		return left_out;

	const char *text = patch.data ? patch.data : "";
	_cleanup_json_ json_t *report =
		json_pack("{s:o, s:b, s:i}", "patch", json_text_sized(text, patch.size), "exact",
			  utf8_is_valid(text, patch.size), "left_out", left_out);
	return report_value(call, report, err);
}

int verb_diff(struct invocation *call, struct sbx_error *err)
{
	unsigned flags = flag_bits(call, FLAG_IGNORED, SBX_CHANGE_IGNORED) |
			 flag_bits(call, FLAG_STAT, SBX_DIFF_STAT);
	int r;

	if (has_flag(call, FLAG_JSON))
		r = print_as_json(call, flags, err);
	else if (call->out.terminal)
		r = patch_view(call, STDOUT_FILENO, pathspecs(call), flags, err);
	else
		r = sbx_diff(call->sandbox, pathspecs(call), flags, output_untrusted, &call->out,
			     err);
	return r < 0 ? r : 0;
}
