/* What the library asks of a supervisor. */
#pragma once

#include "launcher/ipc/supervisor_protocol.h"
#include "launcher/plan/mounts.h"
#include "launcher/state/sandbox.h"

struct order {
	struct sandbox_spec spec;
	int dir_fd; /* the sandbox's */
	int fds[ORDER_FD_COUNT];

	struct strv argv;
	struct strv env;
	char *workspace;
	char *cwd; /* from there */
	char *step;
	uint64_t timeout_ms;
	uint64_t max_output;
	enum stream_mode modes[3];

	/* As in struct launch_plan. */
	struct mount_list mounts;
	bool assemble_root;
	char *mount_point;
	struct strv runner;
	struct strv runner_env;
	char *launch_dir;
	struct mount_list staged;
};

/* It lasts as long as the process, so nothing frees it. */
int order_receive(int socket, struct order *out, struct sbx_error *err);
