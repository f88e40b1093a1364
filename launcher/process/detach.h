/* Commands that outlast their caller. All that they leave is in one directory. */
#pragma once

#include "launcher/sandbox/sandbox.h"

/*
 * Starts @command with its output captured into the empty directory @dir_fd, and returns once it
 * runs. A @default_timeout_ms applies if the command has no timeout of its own.
 */
int detached_start(struct sbx_sandbox *sandbox, const struct sbx_command *command,
		   uint64_t default_timeout_ms, int dir_fd, struct sbx_error *err);

enum detached_state {
	DETACHED_RUNNING,
	DETACHED_FINISHED, /* by itself, or at its timeout or a limit */
	DETACHED_KILLED,   /* by detached_kill(), or because its sandbox was stopped */
	DETACHED_FAILED,   /* its supervisor or its keeper died */
};

struct detached_status {
	enum detached_state state;
	uint64_t finished_at_ms; /* 0 while it runs */
	int exit_code;		 /* -1 if there is none */
	int signal;
	bool timed_out;
};

int detached_status(int dir_fd, struct detached_status *ret, struct sbx_error *err);

/* Returns once it is no longer running. */
int detached_wait(int dir_fd, struct sbx_error *err);

/* Ends it, and returns once all of its processes are gone: 1, or 0 if it had already ended. */
int detached_kill(int dir_fd, struct sbx_error *err);

/* The result, or while it runs or after it failed, one that holds just the output so far. */
int detached_result(int dir_fd, struct sbx_result **ret, struct sbx_error *err);

/* As sbx_job_output(). */
int detached_output(int dir_fd, bool follow, sbx_output_fn *output, void *userdata,
		    struct sbx_error *err);
