/* Keeping commands out of a sandbox, and stopping its keeper. */
#pragma once

#include "launcher/state/sandbox.h"

/* What to do if the sandbox is in use. */
enum busy_mode {
	BUSY_END_COMMANDS,
	BUSY_FAIL_IF_RUNNING, /* -EBUSY if a command is running, but waits for another verb */
	BUSY_FAIL,	      /* -EBUSY in both cases */
};

/*
 * Stops the keeper of the sandbox in @dir_fd, which need not be whole. Returns a descriptor; until
 * that is closed nothing starts there, and the caller is the upper layer's writer. After
 * BUSY_END_COMMANDS it may only read, move or remove the sandbox: a killed keeper may be in the
 * middle of a system call.
 */
int sandbox_stop_and_lock(int dir_fd, enum busy_mode mode, struct sbx_error *err);

/* The same for a change of policy. -EBUSY, naming @verb, while a command is running. */
int sandbox_take_exclusive(struct sbx_sandbox *sandbox, const char *verb, struct sbx_error *err);
