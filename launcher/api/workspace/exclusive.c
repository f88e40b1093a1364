/*
 * `stop`, and getting a sandbox to oneself. The locks are taken in one order: queue, command,
 * start, writer.
 */
#include "launcher/api/workspace/exclusive.h"

#include "common/clock.h"
#include "common/lock.h"
#include "launcher/api/workspace/attach.h"

enum {
	MAX_END_WAIT_MS = 60000,
	MAX_END_PAUSE_MS = 16,
};

static int take_lock(int locks, enum sandbox_lock lock, unsigned flags, struct sbx_error *err)
{
	int r = lock_take(locks, lock, flags);

	return r < 0 ? error_errno(err, r, "cannot lock the sandbox") : 0;
}

/* Commands end with their keeper. One that was just starting brings up another, hence the loop. */
static int end_commands(int dir_fd, int locks, struct sbx_error *err)
{
	uint64_t deadline = monotonic_ms() + MAX_END_WAIT_MS;

	for (unsigned pause_ms = 0;; pause_ms += pause_ms < MAX_END_PAUSE_MS) {
		int r = lock_take(locks, SANDBOX_LOCK_COMMAND, 0);
		if (r != -EBUSY)
			return r < 0 ? error_errno(err, r, "cannot lock the sandbox") : 0;
		if (monotonic_ms() > deadline)
			return error_set(err, -EBUSY,
					 "a command has not ended after %d s; it may be suspended: "
					 "resume or kill it, and try again",
					 MAX_END_WAIT_MS / 1000);

		r = keeper_stop(dir_fd, err);
		if (r < 0)
			return r;
		sleep_ms(pause_ms);
	}
}

int sandbox_keep_commands_out(int dir_fd, enum busy_mode mode, struct sbx_error *err)
{
	_cleanup_close_ int locks = sandbox_open_locks_at(dir_fd);
	if (locks < 0)
		return error_errno(err, locks, "cannot open the sandbox's locks");

	int r = take_lock(locks, SANDBOX_LOCK_QUEUE, mode == BUSY_FAIL ? 0 : LOCK_FLAG_WAIT, err);
	if (r >= 0)
		r = mode == BUSY_END_COMMANDS ? end_commands(dir_fd, locks, err)
					      : take_lock(locks, SANDBOX_LOCK_COMMAND, 0, err);
	return r < 0 ? r : take_fd(&locks);
}

static int become_writer(int dir_fd, int locks, struct sbx_error *err)
{
	int r = take_lock(locks, SANDBOX_LOCK_START, LOCK_FLAG_WAIT, err);
	if (r >= 0)
		r = keeper_stop(dir_fd, err);
	return r < 0 ? r : take_lock(locks, SANDBOX_LOCK_WRITER, LOCK_FLAG_WAIT, err);
}

int sandbox_stop_and_lock(int dir_fd, enum busy_mode mode, struct sbx_error *err)
{
	_cleanup_close_ int locks = sandbox_keep_commands_out(dir_fd, mode, err);

	int r = locks < 0 ? locks : become_writer(dir_fd, locks, err);
	return r < 0 ? r : take_fd(&locks);
}

int sbx_stop(struct sbx_sandbox *sandbox, struct sbx_error *err)
{
	_cleanup_close_ int locks = sandbox_stop_and_lock(sandbox->dir_fd, BUSY_END_COMMANDS, err);

	if (locks == -ENOENT)
		return error_sandbox_gone(sandbox, err);
	if (locks < 0)
		return error_prefix(err, locks, "cannot stop sandbox %s", sandbox->spec.id);
	sandbox_replace_fd(sandbox, &sandbox->keeper_fd, -1);
	return 0;
}

int sandbox_take_exclusive(struct sbx_sandbox *sandbox, const char *verb, struct exclusive *out,
			   struct sbx_error *err)
{
	_cleanup_close_ int locks =
		sandbox_keep_commands_out(sandbox->dir_fd, BUSY_FAIL_IF_RUNNING, err);
	_cleanup_free_ char *mounted_at = NULL;

	/* A caller that was ahead of us in the queue may have removed it. */
	if (sandbox_is_gone(sandbox->dir_fd))
		return error_sandbox_gone(sandbox, err);
	if (locks == -EBUSY)
		return error_set(err, locks,
				 "cannot %s while a command is running in sandbox %s; "
				 "wait for it, or end it with `sbxctl stop %s`",
				 verb, sandbox->spec.id, sandbox->spec.id);

	int r = locks < 0 ? locks : writes_await(sandbox, locks, verb, err);
	if (r >= 0)
		r = keeper_find_host_mount(sandbox, &mounted_at, err);
	if (r >= 0)
		r = become_writer(sandbox->dir_fd, locks, err);
	if (r < 0)
		return r;

	sandbox_replace_fd(sandbox, &sandbox->keeper_fd, -1);
	sandbox_touch(sandbox);
	*out = (struct exclusive){ sandbox, take_fd(&locks), TAKE_PTR(mounted_at) };
	return 0;
}

void exclusive_release(struct exclusive *exclusive)
{
	_cleanup_error_ struct sbx_error problem = SBX_ERROR_INIT;
	struct sbx_sandbox *sandbox = exclusive->sandbox;

	if (!sandbox)
		return;

	/* Commands stay out until then, or one would start a keeper without the mount. */
	if (exclusive->mounted_at) {
		lock_release(exclusive->locks, SANDBOX_LOCK_WRITER);
		lock_release(exclusive->locks, SANDBOX_LOCK_START);
		if (keeper_mount_on_host(sandbox, exclusive->mounted_at, &problem) < 0)
			report_notice(&sandbox->sbx->reporter, "'%s' is no longer mounted: %s",
				      exclusive->mounted_at, sbx_error_message(&problem));
	}
	close(exclusive->locks);
	free(exclusive->mounted_at);
	*exclusive = (struct exclusive){ 0 };
}
