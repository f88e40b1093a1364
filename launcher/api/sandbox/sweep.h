/* What the rest of a sandbox's lifecycle needs of the sweep. */
#pragma once

#include "launcher/state/sandbox.h"

/* Removes the sandbox @id if a plain sweep would, once nobody is making it. 1 if it is gone. */
int sweep_sandbox(struct sbx *sbx, const char *id, struct sbx_error *err);
