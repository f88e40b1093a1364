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
	struct streams streams;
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
