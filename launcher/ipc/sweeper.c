/* Deciding, for a few system calls, whether starting a sandbox should start a sweep as well. */
#include <fcntl.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/lock.h"
#include "common/path.h"
#include "common/spawn.h"
#include "launcher/host/environment.h"
#include "launcher/ipc/sweeper.h"
#include "launcher/state/guard.h"
#include "store/store.h"

enum {
	/* Old jobs and undo records, and directories without a row, wait no longer than this. */
	SWEEP_INTERVAL_S = 3600,
	/* With more owners than this, each start looks at a random few. */
	MAX_OWNERS_CHECKED = 16,
};

static bool is_abandoned(const struct sbx *sbx, const char *id)
{
	_cleanup_free_ char *path = path_join(id, SANDBOX_LOCK_FILE);
	if (!path)
		return false;

	_cleanup_close_ int locks =
		openat(sbx->sandboxes_fd, path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
	if (locks >= 0 && (lock_is_held(locks, SANDBOX_LOCK_OWNER) != 0 ||
			   lock_is_held(locks, SANDBOX_LOCK_COMMAND) != 0))
		return false;
	return !guard_is_held(sbx, GUARD_SANDBOX, id);
}

static bool sweep_is_due(struct sbx *sbx)
{
	_cleanup_rows_ struct store_rows rows = { 0 };
	uint64_t now = wall_ms();
	struct stat st;

	if (fstatat(sbx->state_fd, STATE_LOCK_FILE, &st, 0) == 0 &&
	    st.st_mtime + SWEEP_INTERVAL_S < (time_t)(now / 1000))
		return true;
	if (store_due_sandboxes(sbx->store, now, MAX_OWNERS_CHECKED, &rows, NULL) < 0)
		return false;

	for (size_t i = 0; i < rows.sandbox_count; i++)
		if (!rows.sandboxes[i].owned || is_abandoned(sbx, rows.sandboxes[i].id))
			return true;
	return false;
}

void sweep_in_background(struct sbx *sbx)
{
	_cleanup_strv_ struct strv env = { 0 };
	_cleanup_free_ char *helper = NULL;
	pid_t pid;

	if (!sweep_is_due(sbx) || guard_is_held(sbx, GUARD_SWEEP, "") ||
	    find_helper("sbx-sweeper", &helper, NULL) < 0 || environment_for_helper(&env, NULL) < 0)
		return;

	const struct spawn spawn = {
		.argv = (const char *const[]){ helper, sbx->state_dir, NULL },
		.envp = strv_items(&env),
		.cwd = "/",
		.new_session = true,
	};
	/* It leaves the work to a child of its own, and ends at once. */
	if (spawn_program(&spawn, &pid, NULL) >= 0)
		spawn_wait(pid);
}
