#include "launcher/state/activity.h"

#include "common/clock.h"
#include "common/lock.h"
#include "common/platform.h"

bool sandbox_is_gone(int dir_fd)
{
	return faccessat(dir_fd, SANDBOX_DESCRIPTION, F_OK, 0) < 0 && errno == ENOENT;
}

int sandbox_open_locks_at(int dir_fd)
{
	const int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW;

	int fd = openat(dir_fd, SANDBOX_LOCK_FILE, flags);
	if (fd < 0 && errno == ENOENT && !sandbox_is_gone(dir_fd))
		fd = openat(dir_fd, SANDBOX_LOCK_FILE, flags | O_CREAT, 0600);
	return fd < 0 ? negative_errno() : fd;
}

int error_sandbox_gone(const struct sbx_sandbox *sandbox, struct sbx_error *err)
{
	return error_set(err, -ENOENT, "sandbox %s has been removed", sandbox->spec.id);
}

int sandbox_open_locks(const struct sbx_sandbox *sandbox, struct sbx_error *err)
{
	int fd = sandbox_open_locks_at(sandbox->dir_fd);

	if (fd == -ENOENT)
		return error_sandbox_gone(sandbox, err);
	if (fd < 0)
		return error_errno(err, fd, "cannot open the locks of sandbox %s",
				   sandbox->spec.id);
	return fd;
}

/* The time of the description: one call, no write to the store, and it outlives the database. */
void sandbox_touch(struct sbx_sandbox *sandbox)
{
	utimensat(sandbox->dir_fd, SANDBOX_DESCRIPTION, NULL, AT_SYMLINK_NOFOLLOW);
}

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

	/* Nothing tells when the owner died, so the day counts from when that was noticed. */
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
				   sandbox->spec.id);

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
