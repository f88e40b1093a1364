/* status: the paths that a sandbox changed. */
#include "tools/sbxctl/changes.h"

int verb_status(struct invocation *call, struct sbx_error *err)
{
	_cleanup_(sbx_changes_freep) struct sbx_changes *changes = NULL;

	int r = sbx_status(call->sandbox, pathspecs(call),
			   flag_bits(call, FLAG_IGNORED, SBX_CHANGE_IGNORED), &changes, err);
	return r < 0 ? r : changes_print(call, changes, err);
}
