/* The sweeps that creating a sandbox sets off. */
#pragma once

#include "launcher/state/sandbox.h"

/* Removes the sandbox @id if a plain sweep would, once nobody is making it. 1 if it is gone. */
int sweep_sandbox(struct sbx *sbx, const char *id, struct sbx_error *err);

/* Starts a sweep that nobody waits for, if a few system calls find a reason for one. */
void sweep_in_background(struct sbx *sbx);
