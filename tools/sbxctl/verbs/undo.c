/* undo: the last apply, taken back. */
#include "tools/sbxctl/changes.h"

int verb_undo(struct invocation *call, struct sbx_error *err)
{
	_cleanup_(sbx_changes_freep) struct sbx_changes *changes = NULL;

	int r = sbx_undo(call->sbx, operand(call, 0), &changes, err);
	return r < 0 ? r : changes_print(call, changes, err);
}
