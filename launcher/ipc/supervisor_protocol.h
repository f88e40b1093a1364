/*
 * What the library and a command's supervisor agree on.
 *
 *   library: an order (see launch.c), with the descriptors of enum order_fd that "fds" lists
 *   supervisor: {"started": true}, or an error
 *   library: single bytes, each a signal to pass on or SUPERVISOR_KILL; hanging up kills too
 *   supervisor: the outcome, once every process is gone and all output is delivered
 *
 * An outcome is {"sandbox", "step_id", "end", "exit_code", "signal", "timed_out", "limit",
 * "duration_ms", "finished_at_ms", "denials", "hints", "failure"}. "end" is "finished", "killed" or
 * "failed", and "failure" says why it failed.
 *
 * The library hangs up on a detached supervisor after "started". That one takes its bytes from
 * DETACHED_CONTROL, and leaves its outcome in DETACHED_OUTCOME.
 */
#pragma once

#include "launcher/state/detached.h"

enum {
	/* 0, 1 and 2 are the command's streams, or their other ends. */
	SUPERVISOR_FD_LIBRARY = 3,
	SUPERVISOR_FD_LOCK, /* holds SANDBOX_LOCK_COMMAND */
	SUPERVISOR_FD_COUNT,
};

enum {
	SUPERVISOR_KILL = 0,
};

enum order_fd {
	ORDER_FD_USER_NS, /* these three in the order of enum keeper_namespace */
	ORDER_FD_MOUNT_NS,
	ORDER_FD_NET_NS,
	ORDER_FD_KEEPER,
	ORDER_FD_WORKSPACE, /* the root of the keeper's mount */
	ORDER_FD_PROXY,
	ORDER_FD_DETACHED_DIR,
	ORDER_FD_DETACHED_LOCK,
	ORDER_FD_COUNT,
};

enum stream_mode {
	STREAM_DIRECT, /* a pipe that was made for this command, which may hold it */
	STREAM_RELAY,  /* the caller's, which it may not */
	STREAM_CAPTURE,
};

/* The fields of an outcome that follow from how a process ended. NULL if memory runs out. */
json_t *outcome_of_status(int wait_status, bool timed_out, uint64_t duration_ms);
