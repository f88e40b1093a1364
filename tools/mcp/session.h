/* The conversation with one client, on stdin and stdout. */
#pragma once

#include "tools/service/service.h"

/* Returns when the input has ended and all of it is answered, or the client left, or at a signal.
 */
int session_run(struct service *service, struct sbx_error *err);
