/* The conversation with one client, on stdin and stdout. */
#pragma once

#include "tools/service/service.h"

/* Returns once the input has ended and is answered, the client has left, or a signal came. */
int mcp_connection_run(struct service *service, struct sbx_error *err);
