/*
 * Keeping a command within the sandbox's limits. A delegated cgroup enforces memory and pids.
 * Without one, each supervisor measures its command at intervals, shares the figures with the
 * others through a file, and has seccomp ask it about each fork. CPU time and disk use are always
 * measured.
 */
#pragma once

#include "launcher/helpers/supervisor/meter.h"
#include "launcher/helpers/supervisor/runner.h"
#include "launcher/host/cgroup.h"
#include "launcher/state/usage_file.h"

/* Starts zeroed. */
struct limiter {
	const struct launch *launch;
	const struct limits *limits;
	int proc_fd;
	pid_t init;	      /* as we see it, or 0 */
	const char *reached;  /* the name of a limit, or NULL */
	uint64_t due_ms;      /* of the next check, on the monotonic clock; 0 for never */
	uint64_t slow_due_ms; /* of the next look at what takes long to measure */

	char *cgroup; /* NULL: memory and pids are measured */
	struct cgroup_events events_before;
	struct usage_file usage_file;
	struct command_usage own; /* its tasks are an upper bound */
	bool forked;		  /* since the last check */
	struct unlinked_files unlinked;

	int keeper; /* a connection of its own, for the disk limit */
	dev_t device;
	uint64_t disk_low_mark; /* the least that was in use outside the workspace */
	uint64_t refusals_before;
};

/* Once init is ready: puts it in the cgroup, and fills in the limits' part of @start. */
int limiter_start(struct limiter *limiter, const struct launch *launch, const struct runner *runner,
		  struct init_start *start, struct sbx_error *err);

/* Answers one call that is waiting on the filter's @listener. */
void limiter_answer(struct limiter *limiter, int listener);
/* What limiter_answer() asks. @call is "clone" or "unshare". */
bool limiter_may_fork(struct limiter *limiter);
bool limiter_may_make_namespace(const struct limiter *limiter, const char *call);

/* For when due_ms has come. Returns true if the command must be killed. */
bool limiter_check(struct limiter *limiter);

/* Once the command has ended: the limit that it reached, or NULL. */
const char *limiter_finish(struct limiter *limiter, const struct init_note *end);
