/* restore: some paths of the workspace, put back as the base or a revision has them. */
#include "tools/sbxctl/changes.h"

int verb_restore(struct invocation *call, struct sbx_error *err)
{
	_cleanup_(sbx_changes_freep) struct sbx_changes *changes = NULL;

	int r = sbx_restore(call->sandbox, pathspecs(call), flag_value(call, FLAG_REV),
			    flag_bits(call, FLAG_IGNORED, SBX_CHANGE_IGNORED), &changes, err);
	return r < 0 ? r : changes_print(call, changes, err);
}
