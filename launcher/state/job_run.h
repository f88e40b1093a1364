/* What a job's supervisor leaves in the job's JOB_RUN directory: its locks, output and outcome. */
#pragma once

#include "common/error.h"
#include "common/json.h"

/* The files. */
#define JOB_RUN_LOCK "lock"
#define JOB_RUN_CONTROL "control"
#define JOB_RUN_OUTCOME "outcome.json"
#define JOB_RUN_STDOUT "stdout"
#define JOB_RUN_STDERR "stderr"

/* The locks in JOB_RUN_LOCK. The supervisor holds the first two while it lives. */
enum {
	JOB_RUN_LOCK_ALIVE,
	JOB_RUN_LOCK_QUEUE,   /* waiters take this one, or they would pass for a live supervisor */
	JOB_RUN_LOCK_LINGERS, /* held while what the job left runs on */
};

enum job_run_state {
	JOB_RUN_RUNNING,
	JOB_RUN_FINISHED, /* by itself, or at its timeout or a limit */
	JOB_RUN_KILLED,	  /* by `job kill`, or because its sandbox was stopped */
	JOB_RUN_FAILED,	  /* its supervisor or its keeper died */
};

struct job_run_status {
	enum job_run_state state;
	uint64_t finished_at_ms; /* 0 while it runs */
	int exit_code;		 /* -1 if there is none */
	int signal;
	bool timed_out;
};

int job_run_status(int dir_fd, struct job_run_status *ret, struct sbx_error *err);

/* Returns once it is no longer running. */
int job_run_wait(int dir_fd, struct sbx_error *err);

/* Returns a descriptor that holds JOB_RUN_LOCK_LINGERS. */
int job_run_mark_lingering(int dir_fd);
bool job_run_lingers(int dir_fd);
/* Returns once nothing that it left runs. */
int job_run_wait_for_lingering(int dir_fd, struct sbx_error *err);

/* As sbx_job_output(). */
int job_run_output(int dir_fd, bool follow, sbx_output_fn *output, void *userdata,
		   struct sbx_error *err);

/* Returns 1 while it runs. *@ret is NULL then, and if the supervisor died. */
int job_run_read_outcome(int dir_fd, json_t **ret, struct sbx_error *err);
