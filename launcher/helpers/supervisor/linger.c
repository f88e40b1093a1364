/*
 * What a command leaves running.
 *
 * Under --linger those processes still need a supervisor: for the limits, the filter's questions,
 * the proxy, the lock that says that the sandbox runs, and a reader of their output. But the caller
 * waits for its supervisor's end. So that forks. The parent delivers the output and reports, and
 * the child, which holds nothing of the caller's, stays until the processes are gone.
 */
#include <ctype.h>
#include <sys/wait.h>

#include "common/lock.h"
#include "common/platform.h"
#include "launcher/helpers/supervisor/supervisor.h"
#include "launcher/ipc/keeper.h"
#include "launcher/state/description.h"
#include "launcher/state/job_run.h"

/* @parent_gone hangs up when the parent has taken its share of the output. */
static void leave_caller(struct supervisor *supervisor, int null, int parent_gone)
{
	struct launch *launch = &supervisor->launch;

	setsid();
	streams_orphan(&supervisor->streams, parent_gone);
	for (int fd = 0; fd <= SUPERVISOR_FD_LIBRARY; fd++)
		dup2(null, fd);
	for (size_t i = 0; i < MAX_NAMED_FDS; i++)
		closep(&launch->named_fds[i].fd);
	closep(&launch->job_dir_fd);
	closep(&launch->job_lock_fd);
	/* A job's FIFO stays, so that `kill` reaches what the job left. */
	if (supervisor->requests == SUPERVISOR_FD_LIBRARY)
		supervisor->requests = -1;

	supervisor->runner.pid = 0; /* it is no child of ours */
	supervisor->stuck_check.due_ms = supervisor->refusals.due_ms = 0;
	supervisor->is_lingering = supervisor->may_be_orphaned = true;
	launch->timeout_ms = 0;
}

/* The child must be alone in holding these, so that the processes end if it dies. */
static void leave_processes(struct supervisor *supervisor)
{
	struct launch *launch = &supervisor->launch;
	struct runner *runner = &supervisor->runner;

	closep(&runner->control);
	closep(&runner->table);
	frame_fds_clear(&runner->mount_namespaces);
	closep(&supervisor->listener);
	closep(&launch->proxy_fd);
	closep(&launch->workspace_fd);
	closep(&launch->keeper_fd);
	launch->keeper_fd = keeper_connect(launch->dir_fd);
}

pid_t linger_fork(struct supervisor *supervisor)
{
	_cleanup_close_ int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	_cleanup_close_ int mark = -1;
	int ends[2];

	int r = null < 0 ? negative_errno() : 0;
	if (r >= 0 && supervisor->requests != SUPERVISOR_FD_LIBRARY)
		r = mark = job_run_mark_lingering(supervisor->launch.job_dir_fd);
	if (r >= 0)
		r = open_pipe(ends);
	if (r < 0)
		return r;

	pid_t pid = fork();
	r = pid < 0 ? negative_errno() : pid;
	if (pid <= 0)
		close(ends[1]);
	if (pid == 0) {
		mark = -1; /* held until we exit */
		leave_caller(supervisor, null, ends[0]);
	} else {
		close(ends[0]);
	}
	if (pid > 0)
		leave_processes(supervisor);
	return r;
}

bool linger_is_orphaned(struct supervisor *supervisor)
{
	if (!supervisor->may_be_orphaned ||
	    lock_is_held(SUPERVISOR_FD_LOCK, SANDBOX_LOCK_OWNER) != 0)
		return false;

	/* An owner that keeps its sandbox says so in the description before it lets go. */
	supervisor->may_be_orphaned = false;
	return sandbox_names_owner(supervisor->launch.dir_fd);
}

void linger_explain_owner(struct supervisor *supervisor)
{
	/* A server's commands have no such prefix, and its callers expect nothing to outlast it. */
	if (!supervisor->launch.sandbox_lasts && supervisor->launch.refusal_prefix)
		strv_add(&supervisor->troubles,
			 "what the command left running goes on until the sandbox is stopped or "
			 "removed; for one that stays, use `run --keep` or `create`");
}

void linger_explain_end(struct supervisor *supervisor)
{
	const struct init_note *end = &supervisor->end;
	char name[sizeof(end->left_name)] = "";

	/* With a signal, the others were most likely on their way out. */
	if (end->left_count == 0 || !WIFEXITED(end->value) || supervisor->signalled ||
	    !supervisor->launch.sandbox_lasts || supervisor->launch.spec->policy->linger)
		return;

	for (size_t i = 0; i + 1 < sizeof(name) && end->left_name[i]; i++)
		name[i] = isprint((unsigned char)end->left_name[i]) ? end->left_name[i] : '?';

	bool one = end->left_count == 1;
	strv_addf(&supervisor->troubles,
		  "ended %u process%s that the command left running%s%s%s; to keep %s, create the "
		  "sandbox with --linger, or start a job with --detach",
		  end->left_count, one ? "" : "es", *name ? " (" : "", name,
		  !*name ? ""
		  : one	 ? ")"
			 : ", ...)",
		  one ? "it" : "them");
}
