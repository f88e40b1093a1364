/* Hunks for a client, which holds no review: each has an id, which names the bytes that it shows.
 */
#pragma once

#include "tools/operations/operation.h"

/* Each runs on the arguments "pathspec", "ignored" and, the last two, "hunks". */
int hunks_list(struct call *call, const char *const *pathspecs, unsigned flags,
	       struct sbx_error *err);
int hunks_apply(struct call *call, const char *const *pathspecs, unsigned flags,
		struct sbx_error *err);
int hunks_drop(struct call *call, const char *const *pathspecs, unsigned flags,
	       struct sbx_error *err);
