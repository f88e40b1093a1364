#include "launcher/api/command/detach.h"

#include "common/file.h"
#include "common/lock.h"
#include "common/platform.h"
#include "common/spawn.h"
#include "launcher/api/command/child.h"
#include "launcher/api/command/result.h"

static int create(int dir_fd, const char *name)
{
	int fd = openat(dir_fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return fd < 0 ? negative_errno() : fd;
}

int detached_start(struct sbx_sandbox *sandbox, const struct sbx_command *command,
		   uint64_t default_timeout_ms, int dir_fd, struct sbx_error *err)
{
	_cleanup_close_ int lock = create(dir_fd, DETACHED_LOCK), input = -1, socket = -1;
	_cleanup_close_ int out = create(dir_fd, DETACHED_STDOUT);
	_cleanup_close_ int errors = create(dir_fd, DETACHED_STDERR);
	pid_t pid;

	if (sandbox->sbx->spawner)
		return error_set(err, -ENOTSUP, "a job needs the real spawn step");

	int r = lock < 0 ? lock : out < 0 ? out : errors;
	if (r >= 0)
		r = lock_take(lock, DETACHED_LOCK_QUEUE, LOCK_FLAG_WAIT);
	if (r >= 0)
		r = lock_take(lock, DETACHED_LOCK_ALIVE, 0);
	if (r >= 0 && mkfifoat(dir_fd, DETACHED_CONTROL, 0600) < 0)
		r = negative_errno();
	if (r < 0)
		return error_errno(err, r, "cannot create the job's files");

	r = child_open_input(command, &input, err);
	if (r < 0)
		return r;

	const struct launch launch = {
		.sandbox = sandbox,
		.command = command,
		.timeout_ms = command->timeout_ms ?: default_timeout_ms,
		.streams = { input, out, errors },
		.modes = { STREAM_RELAY, STREAM_CAPTURE, STREAM_CAPTURE },
		.detached_dir = dir_fd,
		.detached_lock = lock,
	};
	r = launch_supervisor(&launch, &socket, &pid, err);
	if (r < 0)
		return r;

	/* The process that we started has forked and gone. */
	spawn_wait(pid);
	return 0;
}

int detached_kill(int dir_fd, struct sbx_error *err)
{
	const uint8_t order = SUPERVISOR_KILL;
	struct detached_status status;

	int r = detached_status(dir_fd, &status, err);
	if (r < 0 || status.state != DETACHED_RUNNING)
		return r;

	/* Open for reading too, so that there is no SIGPIPE if it has just ended. */
	_cleanup_close_ int control =
		openat(dir_fd, DETACHED_CONTROL, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	r = control < 0 ? negative_errno() : write_all(control, &order, sizeof(order));
	if (r < 0)
		return error_errno(err, r, "cannot reach the job's supervisor");

	r = detached_wait(dir_fd, err);
	if (r >= 0)
		r = detached_status(dir_fd, &status, err);
	return r < 0 ? r : status.state == DETACHED_KILLED;
}

int detached_result(int dir_fd, struct sbx_result **ret, struct sbx_error *err)
{
	_cleanup_close_ int out = openat(dir_fd, DETACHED_STDOUT, O_RDONLY | O_CLOEXEC);
	_cleanup_close_ int errors = openat(dir_fd, DETACHED_STDERR, O_RDONLY | O_CLOEXEC);
	_cleanup_json_ json_t *outcome = NULL;

	int r = detached_read_outcome(dir_fd, &outcome, err);
	return r < 0 ? r : result_new(outcome, (const int[]){ out, errors }, ret, err);
}
