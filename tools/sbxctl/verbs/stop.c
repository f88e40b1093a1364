/* stop: ends a sandbox's commands and its mount. */
#include "tools/sbxctl/invocation.h"

int verb_stop(struct invocation *call, struct sbx_error *err)
{
	int r = sbx_stop(call->sandbox, err);

	return r < 0 ? r : 0;
}
