/* What becomes of the work in the sandbox of a `run`, once the command has ended. */
#pragma once

#include "tools/sbxctl/invocation.h"

/* Applies every change, and says how to take that back. */
int settle_apply(struct invocation *call, struct sbx_error *err);

/*
 * Ends the ownership of the sandbox. It is removed if it has no work beyond the kinds in
 * @delivered. Otherwise the person decides if there is one to ask, and it is kept for a day if
 * not. @watch is from signals_watch(), or -1 to ask nobody.
 */
int settle_sandbox(struct invocation *call, unsigned delivered, int watch, struct sbx_error *err);

/* Ends the ownership of the sandbox, and keeps it. */
int settle_keep(struct invocation *call, struct sbx_error *err);
