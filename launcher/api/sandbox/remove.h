/* Removing a sandbox: on request (remove.c), or once nobody wants it (sweep.c). */
#pragma once

#include "launcher/api/workspace/exclusive.h"
#include "launcher/state/activity.h"

/*
 * Stops the sandbox @id as @mode says, and removes whatever there is of it. The caller holds its
 * STATE_LOCK_SANDBOX.
 */
int sandbox_remove(struct sbx *sbx, const char *id, enum busy_mode mode, struct sbx_error *err);

/* The same for one that the caller has stopped, and in which it has just found no work. */
int sandbox_erase(const struct sbx_sandbox *sandbox, struct sbx_error *err);

/* As sbx_has_work(), but a failure counts as work, and is reported as a notice. */
bool sandbox_may_have_work(struct sbx_sandbox *sandbox);

/* Removes the sandbox @id if a plain sweep would, once nobody is making it. 1 if it is gone. */
int sweep_sandbox(struct sbx *sbx, const char *id, struct sbx_error *err);

/* Starts a sweep that nobody waits for, if a few system calls find a reason for one. */
void sweep_in_background(struct sbx *sbx);
