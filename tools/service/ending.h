/* The signals that ask a server to end, as a descriptor. */
#pragma once

#include "common/error.h"

/*
 * From now on TERM, INT and HUP only make *@ret_fd readable. Call it once, before any other thread
 * starts. The descriptor lasts as long as the process.
 */
int ending_watch(int *ret_fd, struct sbx_error *err);
