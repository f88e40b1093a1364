/* The parts of sbx-init. */
#pragma once

#include <sys/types.h>

#include "common/error.h"
#include "launcher/ipc/init_protocol.h"

struct init_command {
	struct init_start start;
	struct buffer frame; /* owns the strings */
	const char *cwd;
	char **argv;
	char **envp;
	char **socket_dirs;
	int stdio[3];
	struct frame_fds named; /* in the order of start.named_fds */
};

/* Reads the frame that starts a command, and takes its descriptors from @fds. */
int init_command_parse(struct init_command *command, struct frame_fds *fds);

/* Makes a terminal, ours to control, for the streams that want one. Returns its master. */
int init_open_terminal(struct init_command *command, struct sbx_error *err);

/* In the child: becomes the command, or says why not and exits with 126 or 127. */
_Noreturn void init_exec(const struct init_command *command);

/* The platform's part. */

/* Keeps the command from tracing us, and makes its orphans ours. */
int init_protect_self(void);
/* Opens what INIT_READY carries, and returns how many descriptors that is. */
size_t init_describe_self(int ret_fds[2]);
/* Confines this process, and so the command. *@ret_listener may be -1. */
int init_confine(const struct init_command *command, int *ret_listener, struct sbx_error *err);
/* Kills what is left of the tree under @command. Called again until there is nothing to reap. */
void init_kill_descendants(pid_t command);
