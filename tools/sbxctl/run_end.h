/* What becomes of the work in the sandbox of a `run`, once the command has ended. */
#pragma once

#include "tools/sbxctl/invocation.h"

/* Applies every change, and says how to take that back. */
int run_end_apply(struct invocation *call, struct sbx_error *err);

/*
 * Ends the ownership of the sandbox. It is removed if it has no work beyond the kinds in
 * @delivered. Otherwise the person at the terminal decides; without a terminal it is kept for a
 * day. @watch is from signals_watch(), or -1 to ask nobody.
 */
int run_end_keep_or_remove(struct invocation *call, unsigned delivered, int watch,
			   struct sbx_error *err);

/* Ends the ownership of the sandbox, and keeps it. */
int run_end_keep(struct invocation *call, struct sbx_error *err);
