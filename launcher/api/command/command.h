/* A command, as the library holds it: a child while it runs, and then a result. */
#pragma once

#include <stdatomic.h>

#include "launcher/api/command/missing_paths.h"
#include "launcher/ipc/supervisor.h"
#include "launcher/state/git_layout.h"

/* What stands in for a supervisor, for a child of the host's own spawn step. */
struct injected {
	uint64_t started_ms;
	uint64_t timeout_ms;
	uint64_t max_output;
	char *step;
	int output[2]; /* plain files, which become captures at the end */
	bool ended;
};

struct sbx_child {
	struct sbx_sandbox *sandbox;
	bool scratch;	   /* the sandbox was made for this child, and ends with it */
	pid_t pid;	   /* the supervisor, or what the host's spawn step started */
	pid_t command_pid; /* as the command sees it */
	int exit_fd;	   /* the supervisor's socket, or a watch on that process */
	int pipes[3];
	int terminal; /* the master of its own terminal, or -1 */
	int captures[2];
	bool is_injected;
	struct injected injected;
	struct missing_paths *missing_paths; /* NULL unless a failure is to be explained */

	pthread_mutex_t mutex; /* held while waiting */
	atomic_bool reaped;
	json_t *outcome;
	struct sbx_error failure;
};

/* From an outcome (see ipc/supervisor.h), which it shares, and two captures; -1 is an empty one. */
int result_new(json_t *outcome, const int captures[2], struct sbx_result **ret,
	       struct sbx_error *err);
DEFINE_CLEANUP(struct sbx_result *, sbx_result_free)
/* The fields that a result and a job's status share: the limit reached, and the output. */
json_t *result_describe_output(const struct sbx_result *result);

/* Gives @launch the input of @command, if it has any, as a file. */
int child_open_input(const struct sbx_command *command, struct launch *launch,
		     struct sbx_error *err);

/* Gives @launch its three streams, for a @command that has a terminal of its own. */
int own_terminal_open(struct sbx_child *child, const struct sbx_command *command,
		      struct launch *launch, struct sbx_error *err);

/* Gives @launch the pipes and files that this process inherited and @command names as /dev/fd/N. */
int named_fds_collect(const struct sbx_command *command, struct launch *launch,
		      struct sbx_error *err);

/* A child of the host's own spawn step has no supervisor. These stand in for one. */

int injected_start(struct sbx_child *child, const struct sbx_command *command,
		   struct launch *launch, struct sbx_error *err);
int injected_signal(struct sbx_child *child, int signo);
/* Sets the child's outcome. */
int injected_wait(struct sbx_child *child, struct sbx_error *err);

/* The two things to do with a launch. Each plans the rest of it, for @command. */

/*
 * Starts the command. The caller has set the timeout, the streams and any job's descriptors.
 * Returns the supervisor's socket once the command runs.
 */
int launch_start(struct sbx_sandbox *sandbox, const struct sbx_command *command,
		 struct launch *launch, pid_t *ret_pid, struct sbx_error *err);

/* Gives what `sbxctl plan` prints, with stand-ins for what a keeper and a proxy would supply. */
int launch_preview(struct launch *launch, const struct sbx_command *command, char **ret_json,
		   struct sbx_error *err);

/* Building the git state that plan/git then mounts. */

/* Call it before planning each command: it builds what is missing or out of date. */
int git_prepare(const struct sandbox_spec *spec, struct sbx_error *err);

/* Makes "index" in @staging, with what the sandbox cannot see marked skip-worktree. */
int index_build(const struct sandbox_spec *spec, const struct staging *staging,
		struct sbx_error *err);
/* If the command needs a copy of the real index, makes that anew where it is out of date. */
int index_refresh_copy(const struct sandbox_spec *spec, struct sbx_error *err);
