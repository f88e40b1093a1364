/* Jobs, the commands that outlast their caller: starting, asking about and killing them. */
#include "common/clock.h"
#include "common/file.h"
#include "common/lock.h"
#include "common/platform.h"
#include "common/spawn.h"
#include "common/text.h"
#include "launcher/api/command/command.h"
#include "launcher/policy/config.h"
#include "launcher/state/ids.h"
#include "launcher/state/job.h"
#include "launcher/state/sandbox_rows.h"
#include "launcher/state/state_dir.h"

enum {
	JOB_DEFAULT_TIMEOUT_MS = 3600000,
};

static const char *const state_names[] = {
	[JOB_RUN_RUNNING] = "running",
	[JOB_RUN_FINISHED] = "finished",
	[JOB_RUN_KILLED] = "killed",
	[JOB_RUN_FAILED] = "failed",
};

static int create(int dir_fd, const char *name)
{
	int fd = openat(dir_fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return fd < 0 ? negative_errno() : fd;
}

/* Captures the output into the empty directory @dir_fd. Returns once the command runs. */
static int start_job(struct sbx_sandbox *sandbox, const struct sbx_command *command, int dir_fd,
		     struct sbx_error *err)
{
	_cleanup_(launch_clear) struct launch launch = launch_new(&sandbox->spec);
	_cleanup_close_ int lock = create(dir_fd, JOB_RUN_LOCK);
	int out = launch.streams[SBX_STDOUT] = create(dir_fd, JOB_RUN_STDOUT);
	int errors = launch.streams[SBX_STDERR] = create(dir_fd, JOB_RUN_STDERR);
	pid_t pid;

	if (sandbox->sbx->spawner)
		return error_set(err, -ENOTSUP, "a job needs the real spawn step");

	int r = lock < 0 ? lock : out < 0 ? out : errors;
	if (r >= 0)
		r = lock_take(lock, JOB_RUN_LOCK_QUEUE, LOCK_FLAG_WAIT);
	if (r >= 0)
		r = lock_take(lock, JOB_RUN_LOCK_ALIVE, 0);
	if (r >= 0 && mkfifoat(dir_fd, JOB_RUN_CONTROL, 0600) < 0)
		r = negative_errno();
	if (r < 0)
		return error_errno(err, r, "cannot create the job's files");

	r = child_open_input(command, &launch, err);
	if (r < 0)
		return r;

	launch.timeout_ms = command->timeout_ms ?: JOB_DEFAULT_TIMEOUT_MS;
	launch.modes[SBX_STDOUT] = launch.modes[SBX_STDERR] = STREAM_CAPTURE;
	launch.job_dir_fd = dir_fd;
	launch.job_lock_fd = lock;

	_cleanup_close_ int socket = launch_start(sandbox, command, &launch, &pid, err);
	if (socket < 0)
		return socket;

	/* The supervisor has forked, so that it outlasts us. This reaps the parent. */
	spawn_wait(pid);
	return 0;
}

/* Returns once its command has ended, with its status up to date. */
static int await_job(struct job *job, struct sbx_error *err)
{
	int r = job_run_wait(job->run_fd, err);

	return r < 0 ? r : job_run_status(job->run_fd, &job->status, err);
}

static int kill_job(struct job *job, struct sbx_error *err)
{
	const uint8_t request = SUPERVISOR_KILL;

	/* Open for reading too, so that there is no SIGPIPE if it has just ended. */
	_cleanup_close_ int control =
		openat(job->run_fd, JOB_RUN_CONTROL, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	int r = control < 0 ? negative_errno() : write_all(control, &request, sizeof(request));
	if (r < 0)
		return error_errno(err, r, "cannot reach the job's supervisor");

	r = await_job(job, err);
	return r < 0 ? r : job_run_wait_for_lingering(job->run_fd, err);
}

/* While the job runs, or after it failed, the result holds just the output so far. */
static int read_result(int dir_fd, struct sbx_result **ret, struct sbx_error *err)
{
	_cleanup_close_ int out = openat(dir_fd, JOB_RUN_STDOUT, O_RDONLY | O_CLOEXEC);
	_cleanup_close_ int errors = openat(dir_fd, JOB_RUN_STDERR, O_RDONLY | O_CLOEXEC);
	_cleanup_json_ json_t *outcome = NULL;

	int r = job_run_read_outcome(dir_fd, &outcome, err);
	return r < 0 ? r : result_new(outcome, (const int[]){ out, errors }, ret, err);
}

/* Jobs that are being started count too. Expired jobs are removed on the way. */
static int count_running(struct sbx *sbx, const char *plugin, struct sbx_error *err)
{
	_cleanup_rows_ struct store_rows rows = { 0 };
	_cleanup_free_ char *prefix = text_format("%s_", plugin);
	const struct job_filter filter = { .sandbox_prefix = prefix,
					   .running_or_expired_at_ms = wall_ms() };
	int count = 0;

	int r = prefix ? job_rows_match(sbx, filter, &rows, err) : error_oom(err);
	for (size_t i = 0; r >= 0 && i < rows.job_count; i++) {
		_cleanup_job_ struct job job = JOB_INIT;

		r = job_open(sbx, &rows.jobs[i], true, &job, err);
		count += r == JOB_STARTING ||
			 (r == JOB_PRESENT && job.status.state == JOB_RUN_RUNNING);
	}
	return r < 0 ? r : count;
}

/* Stores the job's row if there is room. Returns STATE_LOCK_JOB, by which it counts as running. */
static int reserve(struct sbx_sandbox *sandbox, const struct job_row *row, unsigned max_running,
		   struct sbx_error *err)
{
	const char *plugin = sandbox->spec.policy->plugin;
	struct sbx *sbx = sandbox->sbx;

	_cleanup_close_ int count_lock = state_lock_take(sbx, STATE_LOCK_JOB_COUNT, plugin, err);
	int running = count_lock < 0 ? count_lock : count_running(sbx, plugin, err);
	if (running < 0)
		return running;
	if (max_running > 0 && (unsigned)running >= max_running)
		return error_set(err, -EAGAIN,
				 "too many jobs: plugin '%s' has %d running, and may have %u; "
				 "wait for one, or kill one",
				 plugin, running, max_running);

	_cleanup_close_ int job_lock = state_lock_take(sbx, STATE_LOCK_JOB, row->id, err);
	int r = job_lock < 0 ? job_lock : store_put_job(sbx->store, row, err);
	return r < 0 ? r : take_fd(&job_lock);
}

int sbx_job_start(struct sbx_sandbox *sandbox, const struct sbx_command *command,
		  unsigned max_running, uint64_t retention_ms, char **ret_job_id,
		  struct sbx_error *err)
{
	_cleanup_free_ char *id = NULL;

	int r = job_id_new(&id, err);
	if (r >= 0 && retention_ms == 0)
		r = config_job_retention_ms(sandbox->spec.policy->config_path, &retention_ms, err);
	if (r < 0)
		return r;

	const struct job_row row = { id, sandbox->spec.id, wall_ms(), STORE_NEVER };
	_cleanup_close_ int job_lock = reserve(sandbox, &row, max_running, err);
	if (job_lock < 0)
		return job_lock;

	_cleanup_close_ int run_fd =
		job_make_directory(sandbox, &row, &command->argv, retention_ms, err);
	r = run_fd < 0 ? run_fd : start_job(sandbox, command, run_fd, err);
	if (r < 0) {
		job_remove(sandbox->sbx, &row, NULL);
		return r;
	}

	*ret_job_id = TAKE_PTR(id);
	return 0;
}

/* @ref is an id or a unique prefix of one. */
static int find_job(struct sbx *sbx, const char *ref, struct job *out, struct sbx_error *err)
{
	_cleanup_rows_ struct store_rows rows = { 0 };

	if (!ref[0])
		return error_set(err, -EINVAL, "the job's id is empty; `sbxctl jobs` shows them");

	int r = job_rows_match(sbx, (struct job_filter){ .id_prefix = ref }, &rows, err);
	if (r < 0)
		return r;
	if (rows.job_count > 1)
		return error_set(err, -EINVAL,
				 "'%s' is ambiguous: it fits %zu jobs; give more of it", ref,
				 rows.job_count);

	r = rows.job_count == 1 ? job_open(sbx, &rows.jobs[0], true, out, err) : JOB_GONE;
	if (r < 0)
		return r;
	return r == JOB_PRESENT
		       ? 0
		       : error_set(err, -ENOENT, "no job '%.100s'; `sbxctl jobs` shows them", ref);
}

static json_t *describe_job(const struct job *job)
{
	const struct job_run_status *status = &job->status;

	return json_pack("{ss ss sO ss sI so so so sb}", "id", job->id, "sandbox", job->sandbox,
			 "argv", job->argv, "status", state_names[status->state], "started_at_ms",
			 (json_int_t)job->started_at_ms, "finished_at_ms",
			 json_unless_zero(status->finished_at_ms), "exit_code",
			 status->exit_code < 0 ? json_null() : json_integer(status->exit_code),
			 "signal", json_unless_zero((uint64_t)status->signal), "timed_out",
			 status->timed_out);
}

int sbx_jobs(struct sbx *sbx, const char *sandbox_ref, char **ret_json, struct sbx_error *err)
{
	_cleanup_rows_ struct store_rows rows = { 0 };
	_cleanup_json_ json_t *list = json_array();
	_cleanup_free_ char *sandbox_id = NULL;

	int r = sandbox_ref ? sandbox_id_resolve(sbx, sandbox_ref, &sandbox_id, err) : 0;
	if (r >= 0)
		r = job_rows_match(sbx, (struct job_filter){ .sandbox_prefix = sandbox_id }, &rows,
				   err);

	for (size_t i = 0; r >= 0 && i < rows.job_count; i++) {
		_cleanup_job_ struct job job = JOB_INIT;

		r = job_open(sbx, &rows.jobs[i], true, &job, err);
		if (r == JOB_PRESENT && json_array_append_new(list, describe_job(&job)) < 0)
			return error_oom(err);
	}
	return r < 0 ? r : json_to_text(list, ret_json, err);
}

int sbx_job_status(struct sbx *sbx, const char *job_id, char **ret_json, struct sbx_error *err)
{
	_cleanup_(sbx_result_freep) struct sbx_result *result = NULL;
	_cleanup_job_ struct job job = JOB_INIT;

	/* The output is read after the status, so that of a job shown as ended is whole. */
	int r = find_job(sbx, job_id, &job, err);
	if (r >= 0)
		r = read_result(job.run_fd, &result, err);
	if (r < 0)
		return r;

	_cleanup_json_ json_t *report = describe_job(&job);
	if (json_object_update_new(report, result_describe_output(result)) < 0)
		return error_oom(err);
	return json_to_text(report, ret_json, err);
}

int sbx_job_output(struct sbx *sbx, const char *job_id, bool follow, sbx_output_fn *output,
		   void *userdata, struct sbx_error *err)
{
	_cleanup_job_ struct job job = JOB_INIT;

	int r = find_job(sbx, job_id, &job, err);
	return r < 0 ? r : job_run_output(job.run_fd, follow, output, userdata, err);
}

int sbx_job_wait(struct sbx *sbx, const char *job_id, struct sbx_result **ret,
		 struct sbx_error *err)
{
	_cleanup_job_ struct job job = JOB_INIT;

	int r = find_job(sbx, job_id, &job, err);
	if (r >= 0)
		r = await_job(&job, err);
	if (r < 0)
		return r;

	if (job.status.state == JOB_RUN_FAILED)
		return error_set(err, -EIO,
				 "%s has no result: its supervisor or its sandbox went away; "
				 "`sbxctl output` shows how far it came",
				 job.id);
	return read_result(job.run_fd, ret, err);
}

int sbx_job_kill(struct sbx *sbx, const char *job_id, char **ret_json, struct sbx_error *err)
{
	_cleanup_job_ struct job job = JOB_INIT;

	int r = find_job(sbx, job_id, &job, err);
	bool running = r >= 0 && job.status.state == JOB_RUN_RUNNING;
	bool lingers = r >= 0 && job_run_lingers(job.run_fd);
	if (running || lingers)
		r = kill_job(&job, err);
	if (r < 0)
		return r;

	/* It may have ended by itself in the same moment. */
	bool killed = lingers || (running && job.status.state == JOB_RUN_KILLED);
	_cleanup_json_ json_t *report =
		json_pack("{ss sb ss ss*}", "job_id", job.id, "killed", killed, "status",
			  state_names[job.status.state], "reason",
			  killed ? NULL : "the job had already ended");
	return json_to_text(report, ret_json, err);
}
