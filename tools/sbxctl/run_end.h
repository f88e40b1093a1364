/* What becomes of the work in the sandbox of a `run`, once the command has ended. */
#pragma once

#include "tools/sbxctl/invocation.h"

enum delivery {
	DELIVERY_NONE,
	DELIVERY_APPLY,
	DELIVERY_PATCH, /* the sandbox still lists the changes, but they are not work */
};

/* Leaves the base as the command would have, and says how to take that back. */
int run_end_apply(struct invocation *call, struct sbx_error *err);

/*
 * Ends the ownership of the sandbox. The person at the terminal decides about the work that
 * @delivery left, and without a delivery about ignored output too. Otherwise work is kept for a
 * day, and ignored output goes to the trash. @watch is from signals_watch(), or -1 to ask nobody.
 */
int run_end_keep_or_remove(struct invocation *call, enum delivery delivery, int watch,
			   struct sbx_error *err);

/* Ends the ownership of the sandbox, and keeps it. */
int run_end_keep(struct invocation *call, struct sbx_error *err);
