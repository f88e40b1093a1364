/* Keeping a command within the limits. */
#include <signal.h>
#include <sys/wait.h>

#include "common/clock.h"
#include "common/lock.h"
#include "common/platform.h"
#include "common/subtree.h"
#include "launcher/helpers/supervisor/supervisor.h"
#include "launcher/ipc/keeper.h"
#include "launcher/state/denials.h"
#include "launcher/state/overlays.h"

enum {
	CHECK_PAUSE_MS = 20,
	/* A pause is at least this many times the work, however large the sandbox grows. */
	PAUSE_FACTOR = 10,
	KEEPER_TIMEOUT_MS = 1000,
};

static uint64_t next_due(uint64_t began_ms)
{
	uint64_t now = monotonic_ms(), pause = (now - began_ms) * PAUSE_FACTOR;

	return now + (pause > CHECK_PAUSE_MS ? pause : CHECK_PAUSE_MS);
}

/* Records that @limit was reached. Returns @fatal: whether the command is to be killed for it. */
static bool note_limit(struct limiter *limiter, const char *limit, bool fatal)
{
	if (fatal || !limiter->reached)
		limiter->reached = limit;
	return fatal;
}

static bool measures_usage(const struct limiter *limiter)
{
	return limiter->limits->memory_bytes || limiter->limits->pids;
}

static uint64_t disk_outside_workspace(const struct limiter *limiter)
{
	static const char *const directories[] = {
		SANDBOX_HOME,
		SANDBOX_TMP,
		SANDBOX_NATIVE,
		SANDBOX_GIT,
		SANDBOX_OVERLAYS "/" OVERLAY_WRITTEN,
		SANDBOX_CACHES "/" OVERLAY_WRITTEN,
	};
	uint64_t bytes = limiter->unlinked.on_disk;

	if (limiter->launch->spec->policy->home)
		subtree_size(AT_FDCWD, limiter->launch->spec->home_dir, &bytes);
	for (size_t i = 0; i < ARRAY_SIZE(directories); i++)
		subtree_size(limiter->launch->dir_fd, directories[i], &bytes);
	return bytes;
}

/*
 * A keeper that is stuck, as on a base whose server is down, must not hold up the timeout, a kill
 * or the other limits. *@usage is then left alone.
 */
static int ask_keeper(struct limiter *limiter, uint64_t outside, struct keeper_disk_usage *usage)
{
	int r = limiter->asked ? 0 : keeper_ask_disk_usage(limiter->keeper, outside);
	if (r < 0)
		return r;

	limiter->asked = !wait_readable(limiter->keeper, limiter->asked ? 0 : KEEPER_TIMEOUT_MS);
	return limiter->asked ? -EAGAIN : keeper_receive_disk_usage(limiter->keeper, usage);
}

/* A command that finds the sandbox full may go on while it adds nothing: it may be making room. */
static bool check_disk(struct limiter *limiter)
{
	struct keeper_disk_usage workspace = { .refusals = limiter->refusals_before };
	uint64_t outside = disk_outside_workspace(limiter);

	ask_keeper(limiter, outside, &workspace);
	if (workspace.refusals > limiter->refusals_before)
		note_limit(limiter, "disk", false);
	if (outside < limiter->disk_low_mark ||
	    outside + workspace.bytes < limiter->limits->disk_bytes)
		limiter->disk_low_mark = outside;

	return outside > limiter->disk_low_mark && note_limit(limiter, "disk", true);
}

static int start_disk(struct limiter *limiter)
{
	struct keeper_disk_usage workspace = { 0 };
	struct keeper_progress progress = { 0 };
	struct stat status;

	if (fstat(limiter->launch->dir_fd, &status) < 0)
		return negative_errno();
	limiter->device = status.st_dev;
	if (!limiter->limits->disk_bytes)
		return 0;

	limiter->keeper = keeper_connect(limiter->launch->dir_fd);
	if (limiter->keeper < 0)
		return limiter->keeper;

	limiter->disk_low_mark = disk_outside_workspace(limiter);
	int r = ask_keeper(limiter, limiter->disk_low_mark, &workspace);
	while (r == -EAGAIN &&
	       (r = keeper_check_progress(&progress, SUPERVISOR_FD_LOCK, NULL)) == 0) {
		wait_readable(limiter->keeper, KEEPER_TIMEOUT_MS);
		r = ask_keeper(limiter, limiter->disk_low_mark, &workspace);
	}
	if (r == 0)
		limiter->refusals_before = workspace.refusals;
	return r;
}

/* Each command in the cgroup has an init there, which does not count. */
static void share_cgroup_tasks(const struct limiter *limiter, const struct others_usage *others)
{
	uint64_t limit = limiter->limits->pids;
	uint64_t room = others->tasks_elsewhere < limit ? limit - others->tasks_elsewhere : 0;

	if (limiter->cgroup && limit)
		cgroup_limit_tasks(limiter->cgroup, room + others->commands_here + 1);
}

static int start_memory_and_pids(struct limiter *limiter)
{
	const struct limits *limits = limiter->limits;
	struct stat cgroup = { 0 };

	if (limiter->init)
		limiter->cgroup = cgroup_enter(&limiter->place, limiter->launch->spec->id,
					       limits->memory_bytes,
					       limits->pids ? limits->pids + 1 : 0, limiter->init);
	cgroup_place_clear(&limiter->place);
	if (limiter->cgroup && stat(limiter->cgroup, &cgroup) < 0)
		return negative_errno();
	if (limiter->cgroup)
		limiter->events_before = cgroup_events(limiter->cgroup);

	int r = usage_file_open(limiter->launch->dir_fd, cgroup.st_ino, &limiter->usage_file);
	if (r < 0)
		return r;

	struct others_usage others = usage_file_lock(&limiter->usage_file);
	share_cgroup_tasks(limiter, &others);
	usage_file_unlock(&limiter->usage_file, limiter->own);
	return 0;
}

void limiter_prepare(struct limiter *limiter, const struct launch *launch)
{
	const struct policy *policy = launch->spec->policy;

	*limiter = (struct limiter){
		.launch = launch,
		.limits = &policy->limits,
		.usage_file.fd = -1,
		.keeper = -1,
	};
	if (policy->provider == PROVIDER_PROCESS && measures_usage(limiter)) {
		limiter->place = cgroup_find_place();
		cgroup_prepare_place(&limiter->place);
	}
}

int limiter_start(struct limiter *limiter, const struct runner *runner, struct init_start *start,
		  struct sbx_error *err)
{
	const struct limits *limits = limiter->limits;
	pid_t init = runner->init_fd < 0 ? 0 : meter_pid_of(runner->init_fd);

	/* `inspect` finds init's pid by this lock. A failure is harmless. */
	if (init)
		lock_take(SUPERVISOR_FD_LOCK, SANDBOX_LOCK_FIRST_INIT + (unsigned)init, 0);

	if (runner->tree.proc_fd < 0 && (limits->memory_bytes || limits->pids || limits->cpu_ms))
		return error_set(err, -ENOTSUP,
				 "--memory, --pids and --cpu-time need a pid namespace, which only "
				 "Linux's process and container providers have");

	limiter->tree = runner->tree;
	limiter->init = init;
	if (!limits->memory_bytes && !limits->pids && !limits->cpu_ms && !limits->disk_bytes)
		return 0;

	int r = measures_usage(limiter) ? start_memory_and_pids(limiter) : 0;
	if (r == 0)
		r = start_disk(limiter);
	if (r < 0)
		return error_errno(err, r, "cannot set up the sandbox's limits");

	if (limiter->cgroup)
		start->flags |= INIT_STAY;
	else if (limits->pids)
		start->flags |= INIT_COUNT_FORKS;
	start->file_size_limit = limits->disk_bytes;
	limiter->due_ms = next_due(monotonic_ms());
	return 0;
}

bool limiter_may_fork(struct limiter *limiter)
{
	uint64_t limit = limiter->limits->pids;

	if (!limit || limiter->cgroup)
		return true;

	/* We hear of forks but not of exits, so our count only grows. Recount at the limit. */
	uint64_t others = usage_file_lock(&limiter->usage_file).sum.tasks;
	if (limiter->own.tasks + others >= limit)
		limiter->own.tasks = meter_tasks(limiter->tree);

	bool allowed = limiter->own.tasks + others < limit;
	limiter->own.tasks += allowed;
	limiter->forked = true;
	usage_file_unlock(&limiter->usage_file, limiter->own);

	if (!allowed)
		note_limit(limiter, "pids", false);
	return allowed;
}

bool limiter_may_make_namespace(const struct limiter *limiter, const char *call)
{
	const struct launch *launch = limiter->launch;

	if (launch->spec->policy->nested)
		return true;

	_cleanup_close_ int fd = denials_open(launch->dir_fd);
	if (fd >= 0)
		denials_record(fd, &(struct denial){ "syscall", call, "namespace", "nested" });
	return false;
}

/* If the sandbox's commands together are over the memory limit, the largest one is killed. */
static bool check_memory_and_pids(struct limiter *limiter)
{
	const struct limits *limits = limiter->limits;
	struct command_usage *own = &limiter->own;

	struct others_usage others = usage_file_lock(&limiter->usage_file);
	usage_file_unlock(&limiter->usage_file, *own);

	uint64_t taken = others.sum.memory_bytes;
	uint64_t room = taken < limits->memory_bytes ? limits->memory_bytes - taken : 0;
	if (limits->memory_bytes)
		own->memory_bytes = meter_memory(limiter->tree, limiter->init,
						 limiter->unlinked.in_memory, room);
	/* A fork that we have just allowed may not show yet. */
	if (limits->pids && (!limiter->forked || others.sum.tasks > 0))
		own->tasks = meter_tasks(limiter->tree) + limiter->forked;
	limiter->forked = false;

	others = usage_file_lock(&limiter->usage_file);
	share_cgroup_tasks(limiter, &others);
	usage_file_unlock(&limiter->usage_file, *own);
	return limits->memory_bytes && (!limiter->cgroup || others.commands_elsewhere > 0) &&
	       own->memory_bytes + others.sum.memory_bytes > limits->memory_bytes &&
	       own->memory_bytes >= others.largest_memory && note_limit(limiter, "memory", true);
}

static bool check_slow(struct limiter *limiter)
{
	const struct limits *limits = limiter->limits;
	uint64_t began = monotonic_ms();

	if (began < limiter->slow_due_ms || (!limits->disk_bytes && !limits->memory_bytes))
		return false;

	if (limiter->tree.proc_fd >= 0)
		limiter->unlinked = meter_unlinked_files(limiter->tree, limiter->device);
	bool over = limits->disk_bytes && check_disk(limiter);
	limiter->slow_due_ms = next_due(began) - 1;
	return over;
}

bool limiter_check(struct limiter *limiter)
{
	uint64_t cpu_limit = limiter->limits->cpu_ms;
	bool over = check_slow(limiter);
	uint64_t began = monotonic_ms();

	if (!over && measures_usage(limiter))
		over = check_memory_and_pids(limiter);
	if (!over && cpu_limit && meter_cpu_ms(limiter->tree) >= cpu_limit)
		over = note_limit(limiter, "cpu", true);

	limiter->due_ms = over ? 0 : next_due(began);
	return over;
}

void limiter_judge_cgroup(struct limiter *limiter)
{
	if (!limiter->cgroup)
		return;

	struct cgroup_events events = cgroup_events(limiter->cgroup);
	if (events.memory_kills > limiter->events_before.memory_kills)
		note_limit(limiter, "memory", false);
	if (events.refused_forks > limiter->events_before.refused_forks)
		note_limit(limiter, "pids", false);
}

void limiter_judge(struct limiter *limiter, const struct init_note *end)
{
	const struct limits *limits = limiter->limits;

	limiter->unlinked.on_disk = 0;
	if (limits->disk_bytes && !limiter->reached && !check_disk(limiter) &&
	    WIFSIGNALED(end->value) && WTERMSIG(end->value) == SIGXFSZ)
		note_limit(limiter, "disk", false);
	if (limits->cpu_ms && end->cpu_ms >= limits->cpu_ms)
		note_limit(limiter, "cpu", false);
}

void limiter_finish(struct limiter *limiter)
{
	/* The sandbox's commands share the cgroup, so this succeeds only for the last of them. */
	if (limiter->cgroup)
		rmdir(limiter->cgroup);
	cgroup_place_clear(&limiter->place);
	if (limiter->limits)
		closep(&limiter->usage_file.fd);
}
