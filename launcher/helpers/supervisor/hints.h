/* Lines for a person on what a failed command was refused, and which option would allow it. */
#pragma once

#include "launcher/ipc/supervisor.h"

/* An array of strings, safe for a terminal. @status is a wait status. NULL without memory. */
json_t *hints_for(const struct launch *launch, int status, const json_t *denials);
