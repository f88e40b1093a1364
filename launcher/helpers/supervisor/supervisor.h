/* The state of the supervisor program. */
#pragma once

#include "launcher/helpers/supervisor/limiter.h"
#include "launcher/helpers/supervisor/streams.h"

enum {
	/* Signal handlers write the number here. Fixed, so that they need no variable. */
	SIGNAL_PIPE_READ = SUPERVISOR_FD_COUNT,
	SIGNAL_PIPE_WRITE,
};

struct supervisor {
	struct launch launch;
	struct runner runner;
	struct command_streams streams;
	struct limiter limiter;
	int requests; /* bytes from the library, or from whoever kills a job */
	int listener; /* the filter's, or -1 */

	uint64_t started_ms; /* monotonic */
	uint64_t started_ns; /* real time */
	uint64_t kill_deadline_ms;
	bool timed_out;
	bool killed;
	bool reported; /* init has told how the command ended, and that nothing is left */
	struct init_note end;
	struct sbx_error failure;
};

/* Returns when the command has ended, or must be ended by force. */
void supervisor_watch(struct supervisor *supervisor);
/* Returns when all output has been delivered, or the caller has stopped waiting for it. */
void supervisor_drain(struct supervisor *supervisor);

/* Lines for a person on what a failed command was refused, and which option would allow it. */
json_t *hints_for(const struct launch *launch, int wait_status, const json_t *denials);

/*
 * Fails every request to the FUSE mount at @root_fd, after its keeper was killed. The kernel would
 * do that when the keeper's last thread ends. But a thread that is reporting a host edit can be
 * stuck in the kernel, on a lock that an unanswered request holds.
 */
void workspace_abort(int root_fd);
