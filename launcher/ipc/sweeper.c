/* Spawning sbx-sweeper. */
#include "launcher/ipc/sweeper.h"

#include "common/spawn.h"
#include "launcher/host/environment.h"

void sweeper_start(const char *state_dir)
{
	_cleanup_strv_ struct strv env = { 0 };
	_cleanup_free_ char *helper = NULL;
	pid_t pid;

	if (find_helper("sbx-sweeper", &helper, NULL) < 0 || environment_for_helper(&env, NULL) < 0)
		return;

	const struct spawn spawn = {
		.argv = (const char *const[]){ helper, state_dir, NULL },
		.envp = strv_items(&env),
		.cwd = "/",
		.new_session = true,
	};
	/* It leaves the work to a child of its own, and ends at once. */
	if (spawn_program(&spawn, &pid, NULL) >= 0)
		spawn_wait(pid);
}
