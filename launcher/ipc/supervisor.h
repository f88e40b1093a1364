/*
 * Starting a command's supervisor, and the messages on its socket.
 *
 *   library: the launch. It carries the environment, so no value is on an argv or in a file
 *   supervisor: {"started": true, "pid"}, or an error
 *   library: single bytes, each a signal to pass on or SUPERVISOR_KILL; hanging up kills too
 *   supervisor: the outcome, once every process is gone or may linger, and all output is delivered
 *
 * An outcome is {"sandbox", "step_id", "end", "exit_code", "signal", "timed_out", "limit",
 * "duration_ms", "finished_at_ms", "denials", "hints", "failure"}. "end" is "finished", "killed" or
 * "failed", and "failure" says why it failed.
 *
 * The library hangs up on a job's supervisor after "started". That one takes its bytes from
 * JOB_RUN_CONTROL, and leaves its outcome in JOB_RUN_OUTCOME.
 */
#pragma once

#include <signal.h>

#include "launcher/plan/launch.h"
#include "launcher/state/job_run.h"

enum {
	/* 0, 1 and 2 are the command's streams, or their other ends. */
	SUPERVISOR_FD_LIBRARY = 3,
	SUPERVISOR_FD_LOCK, /* holds SANDBOX_LOCK_COMMAND */
	SUPERVISOR_FD_COUNT,
};

enum {
	SUPERVISOR_KILL = 0,
	/* Sent to the process: the sandbox is being stopped, and its keeper killed. */
	SUPERVISOR_SIGNAL_STOP = SIGUSR1,
};

/*
 * Starts a supervisor, which loads while the rest of @launch is planned: only the streams are read
 * here. It gets a copy of @lock. Returns its socket. It is the caller's child, and is reaped by
 * supervisor_wait() or supervisor_abandon().
 */
int supervisor_spawn(const struct launch *launch, int lock, pid_t *ret_pid, struct sbx_error *err);
/* Returns once the command runs, or with -ETIMEDOUT if the keeper is stuck. */
int supervisor_send_launch(int sandbox_dir_fd, int socket, struct launch *launch,
			   struct sbx_error *err);
/* @signo may be SUPERVISOR_KILL. -ESRCH if the command has ended. Safe in a signal handler. */
int supervisor_signal(int socket, uint8_t signo);
int supervisor_wait(int socket, pid_t pid, json_t **ret_outcome, struct sbx_error *err);
/* Hangs up, which kills the command. @socket stays the caller's to close. */
void supervisor_abandon(int socket, pid_t pid);
/* In place of that, for one that may be waiting for the workspace. It is reaped if it can die. */
void supervisor_kill(pid_t pid);

/*
 * Fails every request to the workspace, as far as the system lets us, so that whoever waits in one
 * can go on. That takes a process in the keeper's namespaces: `sbx-supervisor --abort MOUNT_POINT`,
 * with the keeper's pin as descriptor 3 unless the mount is on the host.
 */
#define SUPERVISOR_ABORT "--abort"
void supervisor_abort_workspace(int sandbox_dir_fd, int locks);

/* The supervisor's side. Fills the zeroed @spec, and @out, which comes from launch_new(@spec). */
int launch_receive(int socket, struct sandbox_spec *spec, struct launch *out,
		   struct sbx_error *err);

/* The fields of an outcome that say which command ended, and how. NULL if memory runs out. */
json_t *outcome_new(const char *sandbox_id, const char *step, int wait_status, bool timed_out,
		    uint64_t duration_ms);

/*
 * Puts an empty directory over each of the host's package caches, wherever a process of the sandbox
 * has one mounted. A supervisor does it, started with this word, the state directory and the
 * sandbox's. Its descriptor 0 is a socket for the reply, and the keeper's namespaces follow from 3
 * on.
 */
#define SUPERVISOR_COVER_CACHES "--cover-caches"

struct keeper_link;
int supervisor_cover_caches(const struct sandbox_spec *spec, const struct keeper_link *keeper,
			    struct sbx_error *err);
