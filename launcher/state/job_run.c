/* Reading the state and the output of a job from its files. */
#include "launcher/state/job_run.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/lock.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/state/capture.h"

enum {
	LARGEST_OUTCOME = 16 << 20,
	FOLLOW_PAUSE_MS = 20,
};

static int cannot_read(int code, struct sbx_error *err)
{
	if (code == -ENOENT)
		return error_set(err, code, "the job has been removed");
	return error_errno(err, code, "cannot read the job's files");
}

static int is_locked(int dir_fd, unsigned number)
{
	_cleanup_close_ int lock = openat(dir_fd, JOB_RUN_LOCK, O_RDONLY | O_CLOEXEC);

	if (lock < 0)
		return errno == ENOENT ? 0 : negative_errno();
	return lock_is_held(lock, number);
}

static int is_running(int dir_fd)
{
	return is_locked(dir_fd, JOB_RUN_LOCK_ALIVE);
}

int job_run_read_outcome(int dir_fd, json_t **ret, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer text = { 0 };

	int running = is_running(dir_fd);
	int r = running < 0 ? running
			    : read_file_at(dir_fd, JOB_RUN_OUTCOME, LARGEST_OUTCOME, &text);
	if (r < 0 && r != -ENOENT)
		return cannot_read(r, err);

	*ret = r < 0 ? NULL : json_loadb(text.data, text.size, JSON_ALLOW_NUL, NULL);
	return running && !*ret;
}

static uint64_t last_write_ms(int dir_fd)
{
	static const char *const names[] = { ".", JOB_RUN_STDOUT, JOB_RUN_STDERR };
	uint64_t latest = 1;
	struct stat status;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (fstatat(dir_fd, names[i], &status, 0) == 0 &&
		    timespec_ms(status.st_mtim) > latest)
			latest = timespec_ms(status.st_mtim);
	return latest;
}

int job_run_status(int dir_fd, struct job_run_status *ret, struct sbx_error *err)
{
	struct job_run_status status = { .state = JOB_RUN_RUNNING, .exit_code = -1 };
	_cleanup_json_ json_t *outcome = NULL;

	int running = job_run_read_outcome(dir_fd, &outcome, err);
	if (running < 0)
		return running;

	const char *end = json_string_value(json_object_get(outcome, "end"));
	const json_t *code = json_object_get(outcome, "exit_code");
	if (end) {
		status = (struct job_run_status){
			.state = streq(end, "finished") ? JOB_RUN_FINISHED
				 : streq(end, "killed") ? JOB_RUN_KILLED
							: JOB_RUN_FAILED,
			.finished_at_ms = (uint64_t)json_integer_value(
				json_object_get(outcome, "finished_at_ms")),
			.exit_code = json_is_integer(code) ? (int)json_integer_value(code) : -1,
			.signal = (int)json_integer_value(json_object_get(outcome, "signal")),
			.timed_out = json_is_true(json_object_get(outcome, "timed_out")),
		};
	} else if (!running) {
		status.state = JOB_RUN_FAILED;
		status.finished_at_ms = last_write_ms(dir_fd);
	}
	*ret = status;
	return 0;
}

static int await_lock(int dir_fd, unsigned number, struct sbx_error *err)
{
	_cleanup_close_ int lock = openat(dir_fd, JOB_RUN_LOCK, O_RDONLY | O_CLOEXEC);

	int r = lock < 0 ? negative_errno()
			 : lock_take(lock, number, LOCK_FLAG_SHARED | LOCK_FLAG_WAIT);
	return r < 0 && r != -ENOENT ? cannot_read(r, err) : 0;
}

int job_run_wait(int dir_fd, struct sbx_error *err)
{
	return await_lock(dir_fd, JOB_RUN_LOCK_QUEUE, err);
}

int job_run_mark_lingering(int dir_fd)
{
	_cleanup_close_ int lock = openat(dir_fd, JOB_RUN_LOCK, O_RDWR | O_CLOEXEC);

	int r = lock < 0 ? negative_errno() : lock_take(lock, JOB_RUN_LOCK_LINGERS, 0);
	return r < 0 ? r : take_fd(&lock);
}

bool job_run_lingers(int dir_fd)
{
	return is_locked(dir_fd, JOB_RUN_LOCK_LINGERS) > 0;
}

int job_run_wait_for_lingering(int dir_fd, struct sbx_error *err)
{
	return await_lock(dir_fd, JOB_RUN_LOCK_LINGERS, err);
}

static int forward_output(int fd, uint64_t *offset, enum sbx_stream stream, sbx_output_fn *output,
			  void *userdata, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer data = { 0 };

	int r = fd < 0 ? 0 : capture_read(fd, offset, &data);
	if (r < 0)
		return cannot_read(r, err);

	r = data.size > 0 ? output(userdata, stream, data.data, data.size) : 0;
	return r < 0 ? error_errno(err, r, "cannot pass the job's output on") : 0;
}

int job_run_output(int dir_fd, bool follow, sbx_output_fn *output, void *userdata,
		   struct sbx_error *err)
{
	_cleanup_close_ int out = openat(dir_fd, JOB_RUN_STDOUT, O_RDONLY | O_CLOEXEC);
	_cleanup_close_ int errors = openat(dir_fd, JOB_RUN_STDERR, O_RDONLY | O_CLOEXEC);
	uint64_t offsets[2] = { 0 };

	for (;; sleep_ms(FOLLOW_PAUSE_MS)) {
		int running = follow ? is_running(dir_fd) : 0;
		if (running < 0)
			return cannot_read(running, err);

		int r = forward_output(out, &offsets[0], SBX_STDOUT, output, userdata, err);
		if (r == 0)
			r = forward_output(errors, &offsets[1], SBX_STDERR, output, userdata, err);
		if (r < 0 || !running)
			return r;
	}
}
