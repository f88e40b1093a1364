/* Reading a sandbox's locks and times, and working out when it expires. */
#include "launcher/state/activity.h"

#include "common/clock.h"
#include "common/lock.h"
#include "common/platform.h"

uint64_t time_after(uint64_t start_ms, uint64_t span_ms)
{
	const uint64_t end_of_time = INT64_MAX - 1;

	if (start_ms > end_of_time || span_ms > end_of_time - start_ms)
		return end_of_time;
	return start_ms + span_ms;
}

static uint64_t expiry(const struct lifetime *lifetime, const struct activity *activity)
{
	uint64_t since_ms = activity->last_used_ms;

	if (activity->owner_alive)
		return 0;
	if (!activity->orphaned)
		return lifetime->ttl_ms ? time_after(since_ms, lifetime->ttl_ms) : 0;

	/* When the owner died is unknown, so the day counts from when that was noticed. */
	if (!lifetime->orphaned_at_ms)
		return 0;
	if (since_ms < lifetime->orphaned_at_ms)
		since_ms = lifetime->orphaned_at_ms;
	return time_after(since_ms, WORK_GRACE_MS);
}

int sandbox_observe(const struct sbx_sandbox *sandbox, struct activity *ret, struct sbx_error *err)
{
	struct stat st;

	_cleanup_close_ int fd = sandbox_open_locks(sandbox, err);
	if (fd < 0)
		return fd;
	if (fstatat(sandbox->dir_fd, SANDBOX_DESCRIPTION, &st, 0) < 0)
		return error_errno(err, negative_errno(), "cannot look at sandbox %s",
				   sandbox_label(&sandbox->spec));

	/* A lock that cannot be tested counts as held, which spares the sandbox. */
	struct activity activity = {
		.owner_alive = lock_is_held(fd, SANDBOX_LOCK_OWNER) != 0,
		.command_running = lock_is_held(fd, SANDBOX_LOCK_COMMAND) != 0,
		.keeper_up = lock_is_held(fd, SANDBOX_LOCK_WRITER) != 0,
		.last_used_ms = timespec_ms(st.st_mtim),
	};
	activity.orphaned = sandbox->lifetime.owner_pid != 0 && !activity.owner_alive;
	activity.expires_at_ms = expiry(&sandbox->lifetime, &activity);
	*ret = activity;
	return 0;
}
