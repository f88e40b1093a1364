/* A running command, as the library holds it. */
#pragma once

#include "launcher/api/command/launch.h"

struct sbx_child {
	struct sbx_sandbox *sandbox;
	bool scratch; /* the sandbox is the child's own */
	pid_t pid;    /* the supervisor, or what the host's spawn step started */
	int exit_fd;  /* the supervisor's socket, or a watch on that process */
	int pipes[3];
	int captures[2];
	struct injected *injected; /* NULL under a supervisor */

	pthread_mutex_t mutex; /* held while waiting */
	bool reaped;
	json_t *outcome;
	struct sbx_error failure;
};

/* A file that holds the input of @command, or -1 if it has none. */
int child_open_input(const struct sbx_command *command, int *ret_fd, struct sbx_error *err);

/* A child of the host's own spawn step has no supervisor. These stand in for one. */

int injected_start(struct sbx_child *child, struct launch *launch, struct sbx_error *err);
int injected_signal(struct sbx_child *child, int signo);
/* Sets the child's outcome. */
int injected_wait(struct sbx_child *child, struct sbx_error *err);
void injected_free(struct injected *injected);
