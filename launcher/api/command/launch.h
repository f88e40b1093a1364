/* One command's way from a sandbox to a running supervisor. */
#pragma once

#include "launcher/ipc/supervisor_protocol.h"
#include "launcher/policy/command.h"
#include "launcher/state/sandbox.h"

struct launch {
	struct sbx_sandbox *sandbox;
	const struct sbx_command *command;
	uint64_t timeout_ms;
	int streams[3]; /* -1 is /dev/null */
	enum stream_mode modes[3];
	int detached_dir; /* these two are -1 unless it is to outlast us */
	int detached_lock;
};

/* Returns once the command runs. The supervisor is the caller's child, to be reaped. */
int launch_supervisor(const struct launch *launch, int *ret_socket, pid_t *ret_pid,
		      struct sbx_error *err);

/* Hands the command to the host's own spawn step instead. */
int launch_injected(const struct launch *launch, pid_t *ret_pid, struct sbx_error *err);
