/* Commands that outlast their caller. All that they leave is in one directory. */
#pragma once

#include "launcher/state/detached.h"
#include "launcher/state/sandbox.h"

/*
 * Starts @command with its output captured into the empty directory @dir_fd, and returns once it
 * runs. A @default_timeout_ms applies if the command has no timeout of its own.
 */
int detached_start(struct sbx_sandbox *sandbox, const struct sbx_command *command,
		   uint64_t default_timeout_ms, int dir_fd, struct sbx_error *err);

/* Ends it, and returns once all of its processes are gone: 1, or 0 if it had already ended. */
int detached_kill(int dir_fd, struct sbx_error *err);

/* The result, or while it runs or after it failed, one that holds just the output so far. */
int detached_result(int dir_fd, struct sbx_result **ret, struct sbx_error *err);
