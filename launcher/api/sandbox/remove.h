/* Removing a sandbox: on request (remove.c), or once nobody wants it (sweep.c). */
#pragma once

#include "launcher/api/review/survey.h"
#include "launcher/api/workspace/exclusive.h"
#include "launcher/state/activity.h"
#include "launcher/state/trash.h"

/*
 * Stops the sandbox @id as @mode says, and removes whatever there is of it. The caller holds its
 * STATE_LOCK_SANDBOX.
 */
int sandbox_remove(struct sbx *sbx, const char *id, enum busy_mode mode, struct sbx_error *err);

/* The same for one that the caller has stopped. */
int sandbox_erase(const struct sbx_sandbox *sandbox, struct sbx_error *err);

/*
 * Moves a stopped sandbox to the trash, says so, and returns 1. If its survey found no @contents,
 * it erases the sandbox and returns 0.
 */
int sandbox_discard(const struct sbx_sandbox *sandbox, struct trash_note *contents,
		    struct sbx_error *err);

/* Removes the sandbox @id if a plain sweep would, once nobody is making it. 1 if it is gone. */
int sweep_sandbox(struct sbx *sbx, const char *id, struct sbx_error *err);

/* Starts a sweep that nobody waits for, if a few system calls find a reason for one. */
void sweep_in_background(struct sbx *sbx);
