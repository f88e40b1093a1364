/*
 * sbx-supervisor: stands between one command and its caller. It starts the runner, relays the
 * streams, enforces the timeout and the limits, and reports when every process is gone. It is a
 * separate program because a threaded host can neither join namespaces nor run on after a fork.
 */
#include <signal.h>
#include <stdio.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/lock.h"
#include "common/message.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/helpers/supervisor/supervisor.h"
#include "launcher/ipc/keeper.h"
#include "launcher/state/denials.h"
#include "launcher/state/last_command.h"

static void note_signal(int signo, siginfo_t *info, void *context)
{
	int saved = errno;

	(void)context;
	if (!signal_is_from_timer(info) &&
	    write(SIGNAL_PIPE_WRITE, &(uint8_t){ (uint8_t)signo }, 1) < 0)
		errno = saved;
}

/* On a terminal we get the caller's signals too. It sends those to pass on over its socket. */
static int set_up_signals(void)
{
	static const int ignored[] = { SIGHUP,	SIGINT,	 SIGQUIT, SIGTERM,
				       SIGPIPE, SIGTTIN, SIGTTOU, SIGXFSZ };
	static const int noted[] = { SIGWINCH, SIGTSTP, SIGCONT, SUPERVISOR_SIGNAL_STOP };
	const struct sigaction action = { .sa_sigaction = note_signal,
					  .sa_flags = SA_RESTART | SA_SIGINFO };
	int fds[2];

	if (open_pipe(fds) < 0 || fds[0] != SIGNAL_PIPE_READ || fds[1] != SIGNAL_PIPE_WRITE ||
	    fcntl(fds[0], F_SETFL, O_NONBLOCK) < 0 || fcntl(fds[1], F_SETFL, O_NONBLOCK) < 0 ||
	    fcntl(SUPERVISOR_FD_LIBRARY, F_SETFD, FD_CLOEXEC) < 0 ||
	    fcntl(SUPERVISOR_FD_LOCK, F_SETFD, FD_CLOEXEC) < 0)
		return -EBADF;

	for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
		signal(ignored[i], SIG_IGN);
	for (size_t i = 0; i < ARRAY_SIZE(noted); i++)
		sigaction(noted[i], &action, NULL);
	return 0;
}

/* Neither of these passes to a child. */
static void stay_reachable(void)
{
	lock_take_as_process(SUPERVISOR_FD_LOCK, HELPER_LOCK_FIRST_SUPERVISOR + (unsigned)getpid());
	resume_self_regularly();
}

static int detach(struct supervisor *supervisor, struct sbx_error *err)
{
	supervisor->requests = openat(supervisor->launch.job_dir_fd, JOB_RUN_CONTROL,
				      O_RDWR | O_NONBLOCK | O_CLOEXEC);

	pid_t pid = supervisor->requests < 0 ? -1 : fork();
	if (pid > 0)
		_exit(EXIT_SUCCESS);
	if (pid < 0)
		return error_errno(err, negative_errno(), "cannot detach the job");
	stay_reachable();
	return 0;
}

static uint32_t init_flags(const struct launch *launch)
{
	const struct policy *policy = launch->spec->policy;

	return (policy->provider == PROVIDER_CONTAINER ? INIT_TAKE_IDS : 0) |
	       (policy->provider != PROVIDER_NONE ? INIT_CONFINE : 0) |
	       (policy->linger && !launch->is_internal ? INIT_LINGER : 0) |
	       (policy->nested ? INIT_NESTED : 0) |
	       (policy->net == NET_HOST ? INIT_HOST_NETWORK : 0);
}

static int start(struct supervisor *supervisor, struct sbx_error *err)
{
	_cleanup_(frame_fds_clear) struct frame_fds fds = { 0 };
	const struct launch *launch = &supervisor->launch;
	struct command_streams *streams = &supervisor->streams;
	struct runner *runner = &supervisor->runner;
	struct init_start start = {
		.flags = init_flags(launch),
		.umask = umask(0),
		.uid = geteuid(),
		.gid = getegid(),
	};

	umask((mode_t)start.umask);
	supervisor->had_proxy = lock_is_held(SUPERVISOR_FD_LOCK, HELPER_LOCK_PROXY) > 0;
	limiter_prepare(&supervisor->limiter, launch);
	int r = mount_points_hold(&supervisor->mount_points, launch, err);
	if (r >= 0)
		r = runner_start(runner, launch, err);
	if (r >= 0 && (r = streams_prepare(streams, launch, &start)) < 0)
		return error_errno(err, r, "cannot set up the command's streams");
	if (r >= 0)
		r = runner_await_init(runner, launch, err);
	if (r >= 0)
		r = limiter_start(&supervisor->limiter, runner, &start, err);
	if (r < 0)
		return r;

	supervisor->started_ms = monotonic_ms();
	supervisor->started_ns = clock_ns(CLOCK_REALTIME);
	int sent = runner_send_command(runner, launch, &start, &streams->theirs, &fds, err);
	frame_fds_clear(&streams->theirs);
	if (sent < 0)
		return sent;

	if (sent & INIT_SENT_LISTENER)
		supervisor->listener = take_fd(&fds.items[fds.count - 1]);
	r = streams_start(streams, sent & INIT_SENT_TERMINAL ? take_fd(&fds.items[0]) : -1);
	return r < 0 ? error_errno(err, r, "cannot relay the command's streams") : 0;
}

static void check_proxy(struct supervisor *supervisor)
{
	const struct launch *launch = &supervisor->launch;

	/* It ends with the keeper, which would have told us or hung up. */
	if (supervisor->had_proxy && launch->keeper_fd >= 0 &&
	    !wait_readable(launch->keeper_fd, 0) &&
	    (lock_is_held(SUPERVISOR_FD_LOCK, HELPER_LOCK_PROXY) == 0 ||
	     (launch->proxy_fd >= 0 && wait_readable(launch->proxy_fd, 0))))
		strv_add(&supervisor->troubles,
			 "the sandbox's proxy died, and no allowed host or port could be reached "
			 "after that; the next command starts it again");
}

static void await_keeper(struct supervisor *supervisor)
{
	_cleanup_error_ struct sbx_error problem = SBX_ERROR_INIT;

	int r = stuck_await_keeper(supervisor, &problem);
	if (r < 0 && r != -EPIPE)
		strv_add(&supervisor->troubles, sbx_error_message(&problem));
}

/* Ends what is left of the command, and lets the keeper finish its part. */
static void finish_command(struct supervisor *supervisor)
{
	struct launch *launch = &supervisor->launch;

	/* As a rule no process is left, and the keeper answers while the runner exits. */
	bool told = supervisor->reported && keeper_tell_command_ended(launch->keeper_fd) == 0;
	if (supervisor->reported)
		closep(&launch->workspace_fd);
	if (!runner_finish(&supervisor->runner, launch, !supervisor->reported))
		strv_addf(&supervisor->troubles,
			  "a killed process is still waiting for a file system; if that is the "
			  "workspace, `sbxctl stop %s` frees it",
			  sandbox_label(launch->spec));
	closep(&launch->workspace_fd);

	if (!supervisor->reported)
		told = keeper_tell_command_ended(launch->keeper_fd) == 0;
	if (told)
		await_keeper(supervisor);
	mount_points_release(&supervisor->mount_points, launch);
}

/* In the child of linger_fork(). */
_Noreturn static void watch_lingering(struct supervisor *supervisor)
{
	stay_reachable();
	supervisor_watch(supervisor);

	/* Only the end by force can tell when a runner that is not our child has gone. */
	supervisor->reported = false;
	finish_command(supervisor);
	limiter_finish(&supervisor->limiter);
	utimensat(supervisor->launch.dir_fd, SANDBOX_DESCRIPTION, NULL, AT_SYMLINK_NOFOLLOW);
	_exit(EXIT_SUCCESS);
}

/* Returns false if what the command left cannot go on, and is still to be ended. */
static bool let_linger(struct supervisor *supervisor)
{
	limiter_judge(&supervisor->limiter, &supervisor->end);

	pid_t pid = linger_fork(supervisor);
	if (pid == 0)
		watch_lingering(supervisor);
	if (pid < 0)
		strv_addf(&supervisor->troubles,
			  "what the command left running was ended, since sbx cannot fork: %s",
			  errno_text(-pid));
	return pid > 0;
}

static void end_command(struct supervisor *supervisor)
{
	limiter_judge_cgroup(&supervisor->limiter);

	bool lingers = supervisor->end.type == INIT_LINGERS && let_linger(supervisor);
	streams_stop(&supervisor->streams);
	if (lingers) {
		linger_explain_owner(supervisor);
		if (keeper_tell_command_ended(supervisor->launch.keeper_fd) == 0)
			await_keeper(supervisor);
		return;
	}

	finish_command(supervisor);
	limiter_judge(&supervisor->limiter, &supervisor->end);
	limiter_finish(&supervisor->limiter);
	linger_explain_end(supervisor);
}

static json_t *describe_end(struct supervisor *supervisor)
{
	const struct launch *launch = &supervisor->launch;
	int status = supervisor->end.value;
	json_t *denials = NULL;

	_cleanup_json_ json_t *outcome =
		outcome_new(launch->spec->id, launch->step, status, supervisor->timed_out,
			    monotonic_ms() - supervisor->started_ms);
	const char *limit = supervisor->limiter.reached;
	if (limit && !supervisor->timed_out)
		json_object_set_new(outcome, "limit", json_string(limit));

	if (denials_read(launch->dir_fd, supervisor->started_ns, &denials, NULL) < 0)
		denials = json_array();

	_cleanup_json_ json_t *refusals = hints_for(launch, status, denials);
	if (status != 0 && supervisor->runner.caches_hint)
		strv_add(&supervisor->troubles, supervisor->runner.caches_hint);
	json_t *hints = json_text_list(&supervisor->troubles);
	json_array_extend(hints, refusals);
	json_object_set_new(outcome, "hints", hints);
	json_object_set_new(outcome, "denials", denials);
	return TAKE_PTR(outcome);
}

static int report(const struct supervisor *supervisor, json_t *outcome)
{
	int job_dir = supervisor->launch.job_dir_fd;
	bool failed = supervisor->failure.code < 0;
	_cleanup_free_ char *text = NULL;

	json_object_set_new(outcome, "end",
			    json_string(failed		     ? "failed"
					: supervisor->killed ? "killed"
							     : "finished"));
	if (failed)
		json_object_set_new(outcome, "failure",
				    json_text(sbx_error_message(&supervisor->failure)));

	if (job_dir < 0)
		return message_send(SUPERVISOR_FD_LIBRARY, outcome, NULL, 0);

	int r = json_to_text(outcome, &text, NULL);
	return r < 0 ? r : write_file_at(job_dir, JOB_RUN_OUTCOME, text, strlen(text), 0600, 0);
}

static int supervise(struct supervisor *supervisor)
{
	const struct launch *launch = &supervisor->launch;
	bool detached = launch->job_dir_fd >= 0;

	int note = launch->is_internal ? -1 : last_command_begin(launch->dir_fd, &launch->argv);
	refusals_start(&supervisor->refusals, launch, &supervisor->streams, supervisor->started_ns);
	supervisor_watch(supervisor);

	/* A command that ended by itself just before the kill does not count as killed. */
	if (supervisor->reported && supervisor->end.value != SIGKILL)
		supervisor->killed = supervisor->timed_out = false;

	check_proxy(supervisor);
	end_command(supervisor);
	_cleanup_json_ json_t *outcome = describe_end(supervisor);
	last_command_end(note, &launch->argv, outcome);
	utimensat(launch->dir_fd, SANDBOX_DESCRIPTION, NULL, AT_SYMLINK_NOFOLLOW);

	/* A slow reader must not keep the sandbox busy. A job's files are in the sandbox. */
	if (!detached)
		close(SUPERVISOR_FD_LOCK);
	supervisor_drain(supervisor);
	terminal_restore(&supervisor->streams.terminal);
	/* The hints of a command that failed name them all. */
	refusals_finish(&supervisor->refusals, supervisor->end.value == 0);

	int r = report(supervisor, outcome);
	if (detached)
		close(SUPERVISOR_FD_LOCK);
	return r;
}

/* See supervisor_abort_workspace(). */
static int abort_workspace(const char *path)
{
	int pin = fcntl(SUPERVISOR_FD_LIBRARY, F_GETFD) < 0 ? -1 : SUPERVISOR_FD_LIBRARY;

	return workspace_abort_at(pin, path) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int cover_caches(const char *state_dir, const char *sandbox_dir)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	_cleanup_json_ json_t *done = json_object();

	int r = caches_cover(state_dir, sandbox_dir, &err) < 0
			? message_send_error(STDIN_FILENO, &err)
			: message_send(STDIN_FILENO, done, NULL, 0);
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	struct sbx_error err = SBX_ERROR_INIT;
	struct sandbox_spec spec = { 0 };
	struct supervisor supervisor = {
		.launch = launch_new(&spec),
		.runner = RUNNER_INIT,
		.requests = SUPERVISOR_FD_LIBRARY,
		.listener = -1,
		.end.value = SIGKILL,
	};

	if (argc == 3 && streq(argv[1], SUPERVISOR_ABORT))
		return abort_workspace(argv[2]);
	if (argc == 4 && streq(argv[1], SUPERVISOR_COVER_CACHES))
		return cover_caches(argv[2], argv[3]);
	if (set_up_signals() < 0) {
		fputs("sbx-supervisor is started by sbx, not by hand\n", stderr);
		return 2;
	}

	stay_reachable();
	int r = launch_receive(SUPERVISOR_FD_LIBRARY, &spec, &supervisor.launch, &err);
	if (r >= 0 && (r = supervisor.launch.dir_fd = open_directory_at(AT_FDCWD, spec.dir)) < 0)
		error_errno(&err, r, "cannot open '%s'", spec.dir);
	if (r >= 0 && supervisor.launch.job_dir_fd >= 0)
		r = detach(&supervisor, &err);
	if (r >= 0)
		r = start(&supervisor, &err);

	if (r >= 0) {
		r = supervise(&supervisor);
	} else {
		runner_finish(&supervisor.runner, &supervisor.launch, true);
		mount_points_release(&supervisor.mount_points, &supervisor.launch);
		limiter_finish(&supervisor.limiter);
		terminal_restore(&supervisor.streams.terminal);
		close(SUPERVISOR_FD_LOCK);
		message_send_error(SUPERVISOR_FD_LIBRARY, &err);
	}
	/* A relay may still be running, so no exit handler is safe to call. */
	_exit(r < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}
