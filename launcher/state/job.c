/* A job's directory and row: making, reading and expiring them. */
#include "launcher/state/job.h"

#include <string.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/subtree.h"
#include "common/text.h"
#include "launcher/state/activity.h"
#include "launcher/state/ids.h"
#include "launcher/state/state_dir.h"

enum {
	JOB_VERSION = 1,
	JOB_DESCRIPTION_MAX_SIZE = 64 << 20,
};

void job_clear(struct job *job)
{
	free(job->id);
	free(job->sandbox);
	json_decref(job->argv);
	closep(&job->run_fd);
	*job = (struct job)JOB_INIT;
}

int job_make_directory(const struct sbx_sandbox *sandbox, const struct job_row *row,
		       const struct strv *argv, uint64_t retention_ms, struct sbx_error *err)
{
	_cleanup_free_ char *text = NULL;
	_cleanup_json_ json_t *json =
		json_pack("{si so sI sI}", "version", JOB_VERSION, "argv", json_text_list(argv),
			  "started_at_ms", (json_int_t)row->started_at_ms, "retention_ms",
			  (json_int_t)time_after(0, retention_ms));

	int r = json_to_text(json, &text, err);
	if (r < 0)
		return r;

	_cleanup_close_ int jobs_fd = ensure_directory_at(sandbox->dir_fd, SANDBOX_JOBS, 0700);
	_cleanup_close_ int dir_fd =
		jobs_fd < 0 ? jobs_fd : ensure_directory_at(jobs_fd, row->id, 0700);
	_cleanup_close_ int run_fd =
		dir_fd < 0 ? dir_fd : ensure_directory_at(dir_fd, JOB_RUN, 0700);
	r = run_fd < 0 ? run_fd
		       : write_file_at(dir_fd, JOB_DESCRIPTION, text, strlen(text), 0600, 0);
	if (r < 0)
		return error_errno(err, r, "cannot create a job in sandbox %s",
				   sandbox_label(&sandbox->spec));
	return take_fd(&run_fd);
}

/* The directory that holds the job's own. Only a damaged row has invalid ids. */
static int open_jobs_directory(const struct sbx *sbx, const struct job_row *row)
{
	if (!sandbox_id_is_valid(row->sandbox) || !job_id_is_valid(row->id))
		return -ENOENT;

	_cleanup_close_ int dir_fd = open_directory_at(sbx->sandboxes_fd, row->sandbox);
	return dir_fd < 0 ? dir_fd : open_directory_at(dir_fd, SANDBOX_JOBS);
}

int job_remove(struct sbx *sbx, const struct job_row *row, struct sbx_error *err)
{
	_cleanup_close_ int jobs_fd = open_jobs_directory(sbx, row);

	int r = jobs_fd < 0 ? jobs_fd : subtree_remove(jobs_fd, row->id, NULL);
	if (r < 0 && r != -ENOENT)
		return error_errno(err, r, "cannot remove %s", row->id);
	return store_delete_job(sbx->store, row->id, err);
}

/* A description that is damaged counts as missing: -ENOENT. */
static int read_description(int jobs_fd, const char *id, struct job *job)
{
	_cleanup_buffer_ struct buffer text = { 0 };
	json_int_t started, retention;
	json_t *argv;

	_cleanup_close_ int dir_fd = open_directory_at(jobs_fd, id);
	int r = dir_fd < 0 ? dir_fd
			   : read_file_at(dir_fd, JOB_DESCRIPTION, JOB_DESCRIPTION_MAX_SIZE, &text);
	if (r < 0)
		return r;

	errno = 0;
	_cleanup_json_ json_t *json = json_loadb(text.data ? text.data : "", text.size, 0, NULL);
	if (json_integer_value(json_object_get(json, "version")) > JOB_VERSION)
		return -EPROTONOSUPPORT;
	if (json_unpack(json, "{so sI sI}", "argv", &argv, "started_at_ms", &started,
			"retention_ms", &retention) < 0 ||
	    !json_is_array(argv) || started < 0 || retention < 0)
		return errno == ENOMEM ? -ENOMEM : -ENOENT;

	job->argv = json_incref(argv);
	job->started_at_ms = (uint64_t)started;
	job->retention_ms = (uint64_t)retention;
	job->run_fd = open_directory_at(dir_fd, JOB_RUN);
	return job->run_fd < 0 ? job->run_fd : 0;
}

static int load(struct sbx *sbx, const struct job_row *row, struct job *job, struct sbx_error *err)
{
	_cleanup_close_ int jobs_fd = open_jobs_directory(sbx, row);

	int r = jobs_fd < 0 ? jobs_fd : read_description(jobs_fd, row->id, job);
	if (r == -EPROTONOSUPPORT)
		return error_set(err, r, "%s was started by a newer sbx; upgrade sbx", row->id);
	if (r < 0)
		return error_errno(err, r, "cannot read %s", row->id);

	job->id = strdup(row->id);
	job->sandbox = strdup(row->sandbox);
	if (!job->id || !job->sandbox)
		return error_oom(err);
	return job_run_status(job->run_fd, &job->status, err);
}

/* When its retention ends. */
static uint64_t expiry(const struct job *job)
{
	uint64_t end_ms = job->status.finished_at_ms;

	if (job->status.state == JOB_RUN_RUNNING)
		return STORE_NEVER;
	return time_after(end_ms > job->started_at_ms ? end_ms : job->started_at_ms,
			  job->retention_ms);
}

int job_open(struct sbx *sbx, const struct job_row *row, bool tidy, struct job *out,
	     struct sbx_error *err)
{
	_cleanup_job_ struct job job = JOB_INIT;
	struct job_row current = *row;

	if (row->expires_at_ms == STORE_NEVER && state_lock_is_held(sbx, STATE_LOCK_JOB, row->id))
		return JOB_STARTING;

	int r = load(sbx, row, &job, err);
	if (r < 0 && r != -ENOENT)
		return r;

	/* Tidying only saves space and later work, so its failures are ignored. */
	current.expires_at_ms = r == -ENOENT ? 0 : expiry(&job);
	if (current.expires_at_ms <= wall_ms()) {
		if (tidy)
			job_remove(sbx, row, NULL);
		return JOB_GONE;
	}
	if (tidy && current.expires_at_ms != row->expires_at_ms)
		store_put_job(sbx->store, &current, NULL);

	*out = job;
	job = (struct job)JOB_INIT;
	return JOB_PRESENT;
}

int job_rows_match(struct sbx *sbx, struct job_filter filter, struct store_rows *out,
		   struct sbx_error *err)
{
	_cleanup_free_ char *own_prefix = NULL;

	if (sbx->plugin && !filter.sandbox_prefix) {
		filter.sandbox_prefix = own_prefix = text_format("%s_", sbx->plugin);
		if (!own_prefix)
			return error_oom(err);
	}
	return store_match_jobs(sbx->store, &filter, out, err);
}

static int rebuild_row(int jobs_fd, char *id, char *sandbox_id, struct store_rows *out)
{
	_cleanup_job_ struct job job = JOB_INIT;

	/* One that cannot be read gets a row too, by which it will be removed. */
	if (read_description(jobs_fd, id, &job) == -ENOMEM)
		return -ENOMEM;
	return store_rows_add_job(
		out, &(struct job_row){ id, sandbox_id, job.started_at_ms, STORE_NEVER });
}

int job_rows_rebuild(const struct sbx_sandbox *sandbox, struct store_rows *out)
{
	_cleanup_closedir_ DIR *listing = NULL;
	struct dirent *entry;

	int r = open_listing_at(sandbox->dir_fd, SANDBOX_JOBS, &listing);
	while (r >= 0 && (r = listing_next(listing, &entry)) > 0)
		if (job_id_is_valid(entry->d_name))
			r = rebuild_row(dirfd(listing), entry->d_name, sandbox->spec.id, out);
	return r == -ENOENT ? 0 : r;
}

int jobs_expire(struct sbx *sbx, bool dry_run, struct sbx_error *err)
{
	_cleanup_rows_ struct store_rows rows = { 0 };
	int count = 0;

	int r = job_rows_match(sbx, (struct job_filter){ .running_or_expired_at_ms = wall_ms() },
			       &rows, err);
	if (r < 0)
		return r;

	for (size_t i = 0; i < rows.job_count; i++) {
		_cleanup_job_ struct job job = JOB_INIT;

		count += job_open(sbx, &rows.jobs[i], !dry_run, &job, NULL) == JOB_GONE;
	}
	return count;
}
