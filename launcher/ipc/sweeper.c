/* Spawning sbx-sweeper. */
#include "launcher/ipc/sweeper.h"

#include "common/spawn.h"
#include "launcher/host/environment.h"

void sweeper_start(const char *state_dir)
{
	pid_t pid;

	/* It leaves the work to a child of its own, and ends at once. */
	if (helper_spawn("sbx-sweeper", state_dir, NULL, 0, &pid, NULL) >= 0)
		spawn_wait(pid);
}
