/* What the head of every request must satisfy, whatever its route. */
#pragma once

#include <microhttpd.h>

#include "common/error.h"

enum {
	HEAD_MAX_BYTES = 64 << 10,
};

/*
 * Refuses a head that is too long, or whose body would be too long or might be misread. With
 * @streams_body, the body's length and its Content-Encoding are for the route to judge.
 */
int head_check(struct MHD_Connection *connection, bool streams_body, struct sbx_error *err);
/* The error for a body over REQUEST_MAX_BYTES. */
int refuse_large_body(struct sbx_error *err);
