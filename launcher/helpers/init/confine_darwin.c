/* sandbox-exec has confined us already. What is left to do here is to end a tree. */
#include <libproc.h>
#include <signal.h>
#include <sys/ptrace.h>

#include "launcher/helpers/init/init.h"

int init_protect_self(void)
{
	return ptrace(PT_DENY_ATTACH, 0, NULL, 0) < 0 ? negative_errno() : 0;
}

size_t init_describe_self(bool shares_table, int ret_fds[2])
{
	(void)shares_table, (void)ret_fds;
	return 0;
}

int init_confine(struct init_command *command, int *ret_listener, struct sbx_error *err)
{
	(void)err;
	/* Now, since what lingers outlasts our parent. */
	command->under_seatbelt = getppid() != 1 && kill(getppid(), 0) < 0 && errno == EPERM;
	*ret_listener = -1;
	return 0;
}

/*
 * Orphans go to launchd, so parentage does not tell who is ours. Under Seatbelt the profile does:
 * it lets us signal our own sandbox and nothing else. That is trusted only if it is seen to hold,
 * by our not being able to signal our parent. Otherwise our session is all that we can find.
 */
static uint32_t signal_descendants(bool confined, int signo)
{
	int count = proc_listallpids(NULL, 0) * 2;
	uint32_t reached = 0;

	_cleanup_free_ pid_t *pids = count > 0 ? calloc((size_t)count, sizeof(*pids)) : NULL;
	count = pids ? proc_listallpids(pids, count * (int)sizeof(*pids)) : 0;
	for (int i = 0; i < count; i++)
		if (pids[i] > 1 && pids[i] != getpid() && (confined || getsid(pids[i]) == getpid()))
			reached += kill(pids[i], signo) == 0;
	return reached;
}

bool init_count_descendants(const struct init_command *command, struct init_note *note)
{
	init_reap_all();
	note->left_count = signal_descendants(command->under_seatbelt, 0);
	return note->left_count > 0;
}

int init_kill_descendants(const struct init_command *command, pid_t pid, struct tree_kill *state)
{
	(void)state;
	if (pid > 0)
		kill(-pid, SIGKILL);
	signal_descendants(command->under_seatbelt, SIGKILL);
	return 0;
}

/* No keeper starts one here. */
int init_hold_table(void)
{
	return EXIT_FAILURE;
}
