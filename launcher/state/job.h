/*
 * A job on the disk: a row, and a directory in its sandbox with its description and what its
 * supervisor leaves. As with a sandbox, the row comes first and goes last.
 */
#pragma once

#include "launcher/state/job_run.h"
#include "launcher/state/sandbox.h"
#include "store/store.h"

#define JOB_DESCRIPTION "job.json"
#define JOB_RUN "run"

struct job {
	char *id;
	char *sandbox;
	json_t *argv;
	uint64_t started_at_ms;
	uint64_t retention_ms;
	int run_fd; /* its JOB_RUN directory */
	struct job_run_status status;
};

/* clang-format off */
#define JOB_INIT { .run_fd = -1 }
/* clang-format on */

void job_clear(struct job *job);

#define _cleanup_job_ _cleanup_(job_clear)

/* Makes the directory of the job that @row stands for. Returns a descriptor of its JOB_RUN. */
int job_make_directory(const struct sbx_sandbox *sandbox, const struct job_row *row,
		       const struct strv *argv, uint64_t retention_ms, struct sbx_error *err);
int job_remove(struct sbx *sbx, const struct job_row *row, struct sbx_error *err);

enum job_presence {
	JOB_PRESENT,
	JOB_STARTING,
	JOB_GONE, /* past its retention, or never fully created */
};

/*
 * Returns an enum job_presence, and for JOB_PRESENT fills @out. With @tidy it brings the row up to
 * date, and removes a job that is JOB_GONE.
 */
int job_open(struct sbx *sbx, const struct job_row *row, bool tidy, struct job *out,
	     struct sbx_error *err);

/* The rows of the jobs that @filter selects and that the handle may see. */
int job_rows_match(struct sbx *sbx, struct job_filter filter, struct store_rows *out,
		   struct sbx_error *err);

/* Adds a row for each job in the sandbox's directory. 0 or a negative errno. */
int job_rows_rebuild(const struct sbx_sandbox *sandbox, struct store_rows *out);

/* Removes the jobs that are JOB_GONE, and returns how many there were. */
int jobs_expire(struct sbx *sbx, bool dry_run, struct sbx_error *err);
