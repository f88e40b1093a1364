/* Hunks for a client that holds no review. A hunk's id names the bytes that it shows. */
#pragma once

#include "tools/operations/operation.h"

/* The first makes the result. The others act on the ids in "hunks", and set call->changes. */
int hunks_list(struct call *call, const char *const *pathspecs, unsigned flags,
	       struct sbx_error *err);
int hunks_apply(struct call *call, const char *const *pathspecs, unsigned flags,
		struct sbx_error *err);
int hunks_drop(struct call *call, const char *const *pathspecs, unsigned flags,
	       struct sbx_error *err);
