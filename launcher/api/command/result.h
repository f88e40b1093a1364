/* A result is an outcome (see protocol.h) and two captured streams. */
#pragma once

#include "common/json.h"

/* @outcome is shared, not copied. A capture of -1 is an empty stream. */
int result_new(json_t *outcome, const int captures[2], struct sbx_result **ret,
	       struct sbx_error *err);
DEFINE_CLEANUP(struct sbx_result *, sbx_result_free)
