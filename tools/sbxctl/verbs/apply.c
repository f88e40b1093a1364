/* apply: a sandbox's changes, written to its base. */
#include "tools/sbxctl/changes.h"

static size_t count_conflicts(const struct sbx_changes *changes)
{
	size_t count = 0;

	for (size_t i = 0; i < sbx_changes_count(changes); i++)
		count += sbx_changes_kind(changes, i) == SBX_CONFLICTED;
	return count;
}

int verb_apply(struct invocation *call, struct sbx_error *err)
{
	_cleanup_(sbx_changes_freep) struct sbx_changes *changes = NULL;
	unsigned flags = flag_bits(call, FLAG_IGNORED, SBX_CHANGE_IGNORED) |
			 flag_bits(call, FLAG_DRY_RUN, SBX_APPLY_DRY_RUN) |
			 flag_bits(call, FLAG_MARKERS, SBX_APPLY_MARKERS);

	int r = sbx_apply(call->sandbox, pathspecs(call), flags, &changes, err);
	if (r >= 0)
		r = changes_print(call, changes, err);
	if (r < 0)
		return r;

	size_t conflicts = count_conflicts(changes);
	if (conflicts > 0)
		return error_set(
			err, -EEXIST,
			"%s conflict markers in %zu file%s, listed as U; resolve them by hand",
			flags & SBX_APPLY_DRY_RUN ? "would leave" : "left", conflicts,
			plural(conflicts));
	if (sbx_changes_count(changes) == 0)
		console_note(&call->console, "nothing to apply");
	return 0;
}
