/* Starting the user's pager, and waiting for it. */
#include "tools/sbxctl/pager.h"

#include <sys/wait.h>

#include "common/platform.h"
#include "common/spawn.h"
#include "common/strv.h"
#include "common/text.h"

enum {
	SHELL_CANNOT_RUN = 126,
	SHELL_NOT_FOUND = 127,
};

static int choose_pager(struct strv *argv)
{
	_cleanup_free_ char *less = NULL;
	const char *chosen = getenv("SBX_PAGER");

	if (!chosen)
		chosen = getenv("PAGER");
	if (chosen)
		return *chosen ? strv_add_all(argv, "/bin/sh", "-c", chosen) : 0;
	return find_program("less", &less) < 0 ? 0 : strv_add(argv, less);
}

/* Ctrl-C is for the pager. If it ended sbxctl, the shell and the pager would share the terminal. */
static void block_interrupts(sigset_t *ret_saved)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGQUIT);
	pthread_sigmask(SIG_BLOCK, &signals, ret_saved);
}

int pager_start(struct pager *pager, int terminal, struct sbx_error *err)
{
	_cleanup_strv_ struct strv argv = { 0 };
	_cleanup_strv_ struct strv env = { 0 };
	int fds[2];

	choose_pager(&argv);
	strv_extend(&env, (const char *const *)environ);
	/* Leave at once if it fits on the screen, show colours, and leave the text there. */
	if (!getenv("LESS"))
		strv_add(&env, "LESS=FRX");
	if (argv.failed || env.failed)
		return error_oom(err);
	if (argv.count == 0)
		return 0;

	int r = open_pipe(fds);
	if (r < 0)
		return error_errno(err, r, "cannot start the pager");

	_cleanup_close_ int read_end = fds[0];
	_cleanup_close_ int write_end = fds[1];
	const struct spawn spawn = {
		.argv = strv_items(&argv),
		.envp = strv_items(&env),
		.fds = (const int[]){ read_end, terminal, STDERR_FILENO },
		.fd_count = 3,
	};
	r = spawn_program(&spawn, &pager->pid, err);
	if (r < 0)
		return r;
	pager->input = take_fd(&write_end);
	block_interrupts(&pager->saved_mask);
	return 0;
}

int pager_finish(struct pager *pager, struct sbx_error *err)
{
	if (!pager->pid)
		return 0;

	closep(&pager->input);
	int status = spawn_wait(pager->pid);
	pager->pid = 0;
	pthread_sigmask(SIG_SETMASK, &pager->saved_mask, NULL);

	int code = status >= 0 && WIFEXITED(status) ? WEXITSTATUS(status) : 0;
	if (code == SHELL_CANNOT_RUN || code == SHELL_NOT_FOUND)
		return error_set(
			err, -ENOEXEC,
			"the pager did not start; set SBX_PAGER to another, or to nothing");
	return 0;
}
