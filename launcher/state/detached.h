/* What a job's supervisor leaves in the job's JOB_RUN directory: its locks, output and outcome. */
#pragma once

#include "common/error.h"
#include "common/json.h"

/* The files. */
#define DETACHED_LOCK "lock"
#define DETACHED_CONTROL "control"
#define DETACHED_OUTCOME "outcome.json"
#define DETACHED_STDOUT "stdout"
#define DETACHED_STDERR "stderr"

/* The locks in DETACHED_LOCK. The supervisor holds both while it lives. */
enum {
	DETACHED_LOCK_ALIVE,
	DETACHED_LOCK_QUEUE, /* waiters take this one, or they would pass for a live supervisor */
};

enum job_run_state {
	DETACHED_RUNNING,
	DETACHED_FINISHED, /* by itself, or at its timeout or a limit */
	DETACHED_KILLED,   /* by `job kill`, or because its sandbox was stopped */
	DETACHED_FAILED,   /* its supervisor or its keeper died */
};

struct detached_status {
	enum job_run_state state;
	uint64_t finished_at_ms; /* 0 while it runs */
	int exit_code;		 /* -1 if there is none */
	int signal;
	bool timed_out;
};

int detached_status(int dir_fd, struct detached_status *ret, struct sbx_error *err);

/* Returns once it is no longer running. */
int detached_wait(int dir_fd, struct sbx_error *err);

/* As sbx_job_output(). */
int detached_output(int dir_fd, bool follow, sbx_output_fn *output, void *userdata,
		    struct sbx_error *err);

/* Returns 1 while it runs. *@ret is NULL then, and if the supervisor died. */
int detached_read_outcome(int dir_fd, json_t **ret, struct sbx_error *err);
