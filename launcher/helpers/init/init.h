/* The parts of sbx-init. */
#pragma once

#include <sys/types.h>

#include "common/error.h"
#include "launcher/host/process_tree.h"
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
	bool shares_table;	/* with the sandbox's other commands */
	bool under_seatbelt;	/* seen to be unable to signal anything outside the command */
};

enum {
	/* Readable after a child has changed its state. Fixed, so that the handler needs no
	 * variable. */
	CHILD_WAKE_READ = 8,
	CHILD_WAKE_WRITE,
};

/* Sets up CHILD_WAKE_READ, and blocks all other signals: a command's `kill -1` must not end us. */
int init_watch_children(void);
/* Reaps the children that have ended. Returns whether any child is left. */
bool init_reap_all(void);

/* Passes signals on to @pid, and returns its end when no process of its tree is left. */
struct init_note init_wait_for_command(int control, const struct init_command *command, pid_t pid);
int init_note_receive(int socket, struct init_note *ret, struct frame_fds *fds);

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
size_t init_describe_self(bool shares_table, int ret_fds[2]);
/* Confines this process, and so the command. *@ret_listener may be -1. */
int init_confine(struct init_command *command, int *ret_listener, struct sbx_error *err);
/* Fills in what @note says of the processes that are left, and returns whether there are any. */
bool init_count_descendants(const struct init_command *command, struct init_note *note);
/* As process_tree_kill(), of our own descendants. @pid is their first, or 0 if that is gone. */
int init_kill_descendants(const struct init_command *command, pid_t pid, struct tree_kill *state);
/* Acts as pid 1 of a process table, and returns the status to exit with. */
int init_hold_table(void);
