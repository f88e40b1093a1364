/* Spawning sbx-sweeper. */
#include "launcher/ipc/sweeper.h"

#include "common/spawn.h"
#include "launcher/host/environment.h"

static void start(const char *argument, const int *fds, size_t fd_count)
{
	pid_t pid;

	/* It leaves the work to a child of its own, and ends at once. */
	if (helper_spawn("sbx-sweeper", argument, fds, fd_count, &pid, NULL) >= 0)
		spawn_wait(pid);
}

void sweeper_start(const char *state_dir)
{
	start(state_dir, NULL, 0);
}

void sweeper_delete_removed(int state_fd)
{
	const int fds[SWEEPER_FD_STATE + 1] = { -1, -1, -1, state_fd };

	start(SWEEPER_ONLY_REMOVED, fds, ARRAY_SIZE(fds));
}
