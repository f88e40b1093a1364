/* mount: the workspace, in a directory of the host. */
#include "tools/sbxctl/invocation.h"

int verb_mount(struct invocation *call, struct sbx_error *err)
{
	int r = sbx_mount(call->sandbox, operand(call, 1), err);
	if (r < 0)
		return r;

	console_note(&call->console, "mounted at '%s'; to unmount: sbxctl stop %s",
		     operand(call, 1), sbx_sandbox_id(call->sandbox));
	return 0;
}
