/* Holding a command to the sandbox's limits, and answering the calls that its filter refers. */
#pragma once

#include "launcher/helpers/supervisor/meter.h"
#include "launcher/helpers/supervisor/runner.h"
#include "launcher/host/cgroup.h"
#include "launcher/state/ledger.h"

/* Starts zeroed. */
struct limiter {
	const struct launch *launch;
	const struct limits *limits;
	int proc_fd;
	pid_t init; /* as we see it, or 0 */
	const char *reached;
	uint64_t due_ms;      /* of the next check, on the monotonic clock; 0 for never */
	uint64_t slow_due_ms; /* of the next look at what takes long to measure */

	char *cgroup; /* NULL: the ledger and the gate hold memory and pids */
	struct cgroup_events events_before;
	struct ledger ledger;
	struct ledger_entry own; /* its tasks are an upper bound */
	bool forked;		 /* since the last check */
	struct nameless_files nameless;

	int keeper; /* a connection of its own, for the disk limit */
	dev_t device;
	uint64_t disk_low_mark; /* the least that has been in use off FUSE */
	uint64_t refusals_before;
};

/* Once init is ready: takes it in, and fills in the limits' part of @start. */
int limiter_start(struct limiter *limiter, const struct launch *launch, const struct runner *runner,
		  struct init_start *start, struct sbx_error *err);

/* Answers one call that is waiting on the filter's @listener. */
void limiter_answer(struct limiter *limiter, int listener);

/* For when due_ms has come. Returns true if the command must be killed. */
bool limiter_check(struct limiter *limiter);

/* Once the command has ended: the limit that it reached, or NULL. */
const char *limiter_finish(struct limiter *limiter, const struct init_note *end);
