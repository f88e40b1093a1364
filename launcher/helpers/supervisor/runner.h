/* The program that isolates (bwrap, an engine, sandbox-exec, or none), and init inside it. */
#pragma once

#include "launcher/ipc/init_protocol.h"
#include "launcher/ipc/supervisor.h"

struct runner {
	pid_t pid;
	int output_fd;			   /* a file with all that it has printed */
	int listener;			   /* what init connects to, if it inherits no socket */
	int control;			   /* to init */
	int init_fd;			   /* a pidfd of init; -1 where the system has none */
	int proc_fd;			   /* the command's /proc; -1 without a pid namespace */
	struct frame_fds mount_namespaces; /* ours, and then the command's */
};

/* clang-format off */
#define RUNNER_INIT { 0, -1, -1, -1, -1, -1, { .count = 0 } }
/* clang-format on */

/* For this and the next two, the process must have one thread. */
int runner_start(struct runner *runner, const struct launch *launch, struct sbx_error *err);
/* Returns when init is ready for the command, or the library has hung up. */
int runner_await_init(struct runner *runner, const struct launch *launch, struct sbx_error *err);
/* Starts the command. @fds gets what INIT_CONFINED carries, and the result says what that is. */
int runner_send_command(struct runner *runner, const struct launch *launch,
			struct init_start *start, const struct frame_fds *streams,
			struct frame_fds *fds, struct sbx_error *err);
/* Reads one note. INIT_FAILED comes back as its error. */
int runner_receive(struct runner *runner, struct init_note *ret, struct frame_fds *fds,
		   struct sbx_error *err);
/* Returns when no process of it is left. Without @force, init has reported the end already. */
void runner_finish(struct runner *runner, const struct launch *launch, bool force);

/* The platform's part. */

/* Joins the keeper's namespaces, and makes one for the command's root if it has one. */
int runner_enter(struct runner *runner, const struct launch *launch, struct sbx_error *err);
/* Builds the launch's mounts at SANDBOX_MOUNT_POINT in that namespace, while the runner loads. */
int root_build(const struct launch *launch, struct sbx_error *err);
/* Once init runs: protects its /proc from root, which no runner can do. */
int runner_seal(struct runner *runner, const struct launch *launch, struct sbx_error *err);
/* Kills init, and waits for that. */
void runner_kill_init(const struct runner *runner);
