/* A command that sbxctl waits for: its streams, the signals meant for it, and how it ended. */
#pragma once

#include "tools/sbxctl/invocation.h"

/* The status of a process that @signo ended. */
static inline int signal_status(int signo)
{
	return 128 + signo;
}

/* Starts the invocation's command in its sandbox, on our streams. */
int foreground_start(struct invocation *call, struct sbx_child **ret, struct sbx_error *err);

/*
 * Passes signals from @watch on until @child ends, prints its result, and returns its status.
 * Sets *@asked_to_end, which may be NULL, if a signal other than INT came.
 */
int foreground_finish(struct invocation *call, struct sbx_child *child, int watch,
		      bool *asked_to_end, struct sbx_error *err);

/* Prints @result for --json, says why the command may have failed, and returns its status. */
int foreground_report(struct invocation *call, const struct sbx_result *result,
		      struct sbx_error *err);

/* Without --cwd, the command starts where sbxctl was called, if the workspace has that. */
int foreground_inherit_cwd(struct invocation *call, struct sbx_error *err);
