/* Spawning sbx-sweeper. */
#include "launcher/ipc/sweeper.h"

#include "common/cleanup.h"
#include "launcher/host/environment.h"

void sweeper_start(const char *state_dir)
{
	helper_spawn("sbx-sweeper", state_dir, NULL, 0, NULL, NULL);
}

void sweeper_delete_removed(int state_fd)
{
	const int fds[SWEEPER_FD_STATE + 1] = { -1, -1, -1, state_fd };

	helper_spawn("sbx-sweeper", SWEEPER_ONLY_REMOVED, fds, ARRAY_SIZE(fds), NULL, NULL);
}
