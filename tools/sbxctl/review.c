/* The command line of sbx-review, and the two ways to run it. */
#include "tools/sbxctl/review.h"

#include <sys/wait.h>

#include "common/platform.h"
#include "common/spawn.h"

bool review_is_possible(int fd)
{
	return isatty(STDIN_FILENO) && terminal_takes_escapes(fd);
}

static int make_argv(struct invocation *call, bool with_ignored, struct strv *argv,
		     struct sbx_error *err)
{
	char *path;

	int r = find_helper("sbx-review", &path, err);
	if (r < 0)
		return r;

	strv_add_owned(argv, path);
	strv_add(argv, sbx_sandbox_id(call->sandbox));
	if (with_ignored)
		strv_add(argv, "--ignored");
	if (call->console.quiet)
		strv_add(argv, "--quiet");
	return argv->failed ? error_oom(err) : 0;
}

int review_execute(struct invocation *call, bool with_ignored, struct sbx_error *err)
{
	_cleanup_strv_ struct strv argv = { 0 };

	int r = make_argv(call, with_ignored, &argv, err);
	if (r < 0)
		return r;

	output_block_signals(false);
	execv(argv.items[0], argv.items);
	return error_errno(err, negative_errno(), "cannot start '%s'", argv.items[0]);
}

bool review_visit(struct invocation *call, bool with_ignored)
{
	_cleanup_strv_ struct strv argv = { 0 };
	pid_t pid;

	if (!review_is_possible(STDERR_FILENO) || make_argv(call, with_ignored, &argv, NULL) < 0)
		return false;

	const struct spawn spawn = {
		.argv = strv_items(&argv),
		.envp = (const char *const *)environ,
		.fds = (const int[]){ STDIN_FILENO, STDERR_FILENO, STDERR_FILENO },
		.fd_count = 3,
	};
	if (spawn_program(&spawn, &pid, NULL) < 0)
		return false;

	int status = spawn_wait(pid);
	return status < 0 || !WIFEXITED(status) || WEXITSTATUS(status) == 0;
}
