/* The two things to do with a launch. Each plans the rest of it, for @command. */
#pragma once

#include "launcher/ipc/supervisor.h"

/*
 * Starts the command. The caller has set the timeout, the streams and any job's descriptors.
 * Returns the supervisor's socket once the command runs.
 */
int launch_start(struct sbx_sandbox *sandbox, const struct sbx_command *command,
		 struct launch *launch, pid_t *ret_pid, struct sbx_error *err);

/* Gives what `sbxctl plan` prints, with stand-ins for what a keeper and a proxy would supply. */
int launch_preview(struct launch *launch, const struct sbx_command *command, char **ret_json,
		   struct sbx_error *err);
