/* The parts of sbx-supervisor, each after those that it uses. */
#pragma once

#include <poll.h>
#include <pthread.h>

#include "launcher/host/cgroup.h"
#include "launcher/host/process_tree.h"
#include "launcher/ipc/init_protocol.h"
#include "launcher/ipc/process.h"
#include "launcher/ipc/supervisor.h"
#include "launcher/state/capture.h"
#include "launcher/state/usage_file.h"

/* Runner: the program that isolates (bwrap, an engine, sandbox-exec, none), and init inside it. */

struct runner {
	pid_t pid;
	int output_fd;		  /* a file with all that it has printed */
	int listener;		  /* what init connects to, if it inherits no socket */
	int control;		  /* to init */
	int init_fd;		  /* a pidfd of init; -1 where the system has none */
	int table;		  /* to pid 1 of the sandbox's process table; -1 if there is none */
	struct process_tree tree; /* init's, in the command's /proc; none without a pid namespace */
	struct frame_fds mount_namespaces; /* ours, and then the command's */
	char *caches_hint;		   /* why the command has no package caches, or NULL */
};

/* clang-format off */
#define RUNNER_INIT { 0, -1, -1, -1, -1, -1, { -1, 0 }, { .count = 0 }, NULL }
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
/*
 * Returns true when no process of it is left, or false if some have been killed but cannot die yet.
 * Without @force, init has reported the end already.
 */
bool runner_finish(struct runner *runner, const struct launch *launch, bool force);

/* Of that, the platform's part. */

/* Joins the keeper's namespaces, and makes one for the command's root if it has one. */
int runner_enter(struct runner *runner, const struct launch *launch, struct sbx_error *err);
/* Builds the launch's mounts at SANDBOX_MOUNT_POINT in that namespace, while the runner loads. */
int root_build(const struct launch *launch, struct sbx_error *err);
/* Once init runs: protects its /proc from root, which no runner can do. */
int runner_seal(struct runner *runner, const struct launch *launch, struct sbx_error *err);
/* Makes all of the /proc of the process @init_fd read-only but its processes' own directories. */
int root_seal_proc(int init_fd, struct sbx_error *err);
/* Resumes init, which any command of the same table can suspend. */
void runner_wake_init(const struct runner *runner);
/* Does not wait. */
void runner_kill_init(const struct runner *runner);

/*
 * A command never holds a descriptor of its caller's: through /proc/self/fd it could open the same
 * file or pipe with more rights, change its mode, or start from it if it is a directory. It gets
 * pipes, and a thread for each carries the bytes, so a slow reader never holds up the supervisor.
 */

struct relay {
	int from;
	int to;
	int unread;		   /* for input: our copy of the command's end of the pipe */
	struct capture capture;	   /* in place of @to, if its fd is not -1 */
	int stop;		   /* becomes readable when the command has ended */
	int done;		   /* we hold it open until we have finished */
	int error;		   /* why output was lost, if not because its reader left */
	void *(*run)(void *relay); /* relay_input() or relay_output() */
	pthread_t thread;
};

/* Takes from the caller's input only what the command reads, where the input allows that. */
void *relay_input(void *argument);
void *relay_output(void *argument);

/* Of that, the platform's part. */

/* Copies from one pipe to another without taking it out. -EINVAL if that cannot be done. */
ssize_t pipe_peek(int from, int to, size_t size);
/* A pipe of one page has room only when it is empty. */
int pipe_resize(int fd, size_t size);

/* The caller's terminal, and the pseudo-terminal that the command gets in its stead. */

struct terminal {
	unsigned streams; /* bit N: the caller's descriptor N is a terminal; 0 if none is */
	int keyboard;
	int screen;
	int master;
	/*
	 * In a pipeline, another program may want the terminal. Then it is left in line mode until
	 * the command asks for single keys.
	 */
	bool shared;
	bool raw;
	bool write_only;	  /* the keyboard was not opened for reading */
	uint64_t suspended_at_ms; /* 0 unless we have stopped our process group for the command */
	struct termios saved;
	char typed[1024]; /* what the command has had no room for yet */
	size_t typed_size;
};

/* Fills in the terminal's part of @start. */
void terminal_prepare(struct terminal *terminal, unsigned streams, struct init_start *start);
/* Brings mode and size up to date. Returns true if a suspended command should go on. */
bool terminal_refresh(struct terminal *terminal);
/* What to wait for before terminal_pump(). */
struct pollfd terminal_wanted(const struct terminal *terminal);
/* Returns true if the user has typed a key that sends the command SIGINT or SIGQUIT. */
bool terminal_pump(struct terminal *terminal);
/* The command has stopped. This stops the rest of our process group, so its shell notices. */
void terminal_suspend(struct terminal *terminal);
void terminal_restore(struct terminal *terminal);

/* The three streams of a command: what it is given, and what carries each to the caller. */

enum {
	MAX_RELAYS = 4 + MAX_NAMED_FDS,
};

struct command_streams {
	struct terminal terminal;
	struct frame_fds theirs; /* for init */
	struct relay relays[MAX_RELAYS];
	size_t relay_count;
	size_t started;
	int stop[2];
	int done[2]; /* done[0] hangs up when every relay has finished */
};

/* Makes the pipes, and fills in the streams' part of @start. */
int streams_prepare(struct command_streams *streams, const struct launch *launch,
		    struct init_start *start);
/* Takes @master, which is -1 without a terminal. */
int streams_start(struct command_streams *streams, int master);
/*
 * In the child of a fork, which has no relays: closes all but the ends that output comes from.
 * Takes @parent_gone; until that hangs up, the output is left to the parent.
 */
void streams_orphan(struct command_streams *streams, int parent_gone);
/* After that: fills in MAX_RELAYS entries to wait for, and then throws away what has come. */
void streams_want_output(const struct command_streams *streams, struct pollfd *out);
void streams_discard_output(struct command_streams *streams, const struct pollfd *ready);
/* Tells the relays that the command has ended. */
void streams_stop(struct command_streams *streams);
/* Once done[0] has hung up: 0, or why output was lost. */
int streams_finish(struct command_streams *streams);

/* What the processes of one command use, read from the /proc of its pid namespace. */

/* All are 0 for what vanishes meanwhile. init itself is left out. */

/* Processes and threads. */
uint64_t meter_tasks(struct process_tree tree);
/* Of the living, and of those that were waited for. */
uint64_t meter_cpu_ms(struct process_tree tree);

/*
 * Memory in use, with /dev/shm and @unlinked_bytes of files, and without the page cache. A page
 * that processes share counts for each of them, unless that takes the sum over @threshold: only
 * then is the slow count worth it. @init is as we see it, or 0.
 */
uint64_t meter_memory(struct process_tree tree, pid_t init, uint64_t unlinked_bytes,
		      uint64_t threshold);

/* Whether a thread is waiting for the answer to a FUSE request. */
bool meter_waits_for_fuse(struct process_tree tree);

/* Files that are open and have no name, which no walk of a directory finds. */
struct unlinked_files {
	uint64_t in_memory;
	uint64_t on_disk; /* on @device */
};

struct unlinked_files meter_unlinked_files(struct process_tree tree, dev_t device);

/* The pid, as we see it, of the process that open_process_watch() gave @fd for; 0 if unknown. */
pid_t meter_pid_of(int fd);

/*
 * Keeping a command within the sandbox's limits. Each supervisor measures its command at intervals,
 * and shares the figures with the others through a file. In a cgroup the kernel enforces memory and
 * pids, and the figures count only for commands that are not in the same one. Without a cgroup,
 * seccomp asks us about each fork.
 */

/* Starts zeroed. */
struct limiter {
	const struct launch *launch;
	const struct limits *limits;
	struct process_tree tree;
	pid_t init;	      /* as we see it, or 0 */
	const char *reached;  /* the name of a limit, or NULL */
	uint64_t due_ms;      /* of the next check, on the monotonic clock; 0 for never */
	uint64_t slow_due_ms; /* of the next look at what takes long to measure */

	struct cgroup_place place;
	char *cgroup; /* NULL if the command is in none of ours */
	struct cgroup_events events_before;
	struct usage_file usage_file;
	struct command_usage own; /* its tasks are an upper bound */
	bool forked;		  /* since the last check */
	struct unlinked_files unlinked;

	int keeper; /* a connection of its own, for the disk limit */
	bool asked; /* an answer is due on it */
	dev_t device;
	uint64_t disk_low_mark; /* the least that was in use outside the workspace */
	uint64_t refusals_before;
};

/* Before the runner starts. */
void limiter_prepare(struct limiter *limiter, const struct launch *launch);
/* Once init is ready: puts it in the cgroup, and fills in the limits' part of @start. */
int limiter_start(struct limiter *limiter, const struct runner *runner, struct init_start *start,
		  struct sbx_error *err);

/* Answers one call that is waiting on the filter's @listener. */
void limiter_answer(struct limiter *limiter, int listener);
/* What limiter_answer() asks. @call is "clone" or "unshare". */
bool limiter_may_fork(struct limiter *limiter);
bool limiter_may_make_namespace(const struct limiter *limiter, const char *call);

/* For when due_ms has come. Returns true if the command must be killed. */
bool limiter_check(struct limiter *limiter);

/* Once the command has ended, these bring limiter->reached up to date. The first needs init. */
void limiter_judge_cgroup(struct limiter *limiter);
void limiter_judge(struct limiter *limiter, const struct init_note *end);
/* Once none of its processes is left. */
void limiter_finish(struct limiter *limiter);

/* What a command's mounts add to a lasting home. Starts zeroed. */
struct mount_points {
	int *notes; /* locked descriptors */
	size_t count;
};

/* Before the root is built. It also removes those that a crash has left. */
int mount_points_hold(struct mount_points *held, const struct launch *launch,
		      struct sbx_error *err);
/*
 * For a container: makes the missing ones in sbx's own directories. A daemon would make them as
 * root, and the caller could then neither write in them nor remove them.
 */
void mount_points_make(const struct launch *launch);
/* Once the command has ended: removes those that no other command uses. */
void mount_points_release(struct mount_points *held, const struct launch *launch);

/* Naming refused hosts on stderr while the command runs. A thread does it, as for any output. */

/* Starts zeroed. */
struct refusals {
	const struct launch *launch;
	int terminal; /* the command's, or -1; only its mode is read */
	int stop;     /* becomes readable when the command has ended */
	uint64_t cursor;
	struct strv named;
	uint64_t due_ms; /* for refusals_follow(), or 0 */
	pthread_t thread;
	bool started;
};

/* Does nothing unless the launch asks for it. Call it once the streams have started. */
void refusals_start(struct refusals *refusals, const struct launch *launch,
		    const struct command_streams *streams, uint64_t since_ns);
/* Starts the thread, which a short command is spared. */
void refusals_follow(struct refusals *refusals);
/* After the command's output. With @name_rest, names those that came at the last moment. */
void refusals_finish(struct refusals *refusals, bool name_rest);

/* The program as a whole. */

enum {
	/* Signal handlers write the number here. Fixed, so that they need no variable. */
	SIGNAL_PIPE_READ = SUPERVISOR_FD_COUNT,
	SIGNAL_PIPE_WRITE,
};

/* After a signal: finding out whether the command goes on only because its workspace is stuck. */
struct stuck_check {
	uint64_t due_ms; /* of the next step; 0 if no check is under way */
	int question;	 /* a keeper_ping() that has not been answered, or -1 */
	struct keeper_progress progress;
};

struct supervisor {
	struct launch launch;
	struct runner runner;
	struct command_streams streams;
	struct limiter limiter;
	struct mount_points mount_points;
	struct refusals refusals;
	int requests; /* bytes from the library, or from whoever kills a job */
	int listener; /* the filter's, or -1 */

	uint64_t started_ms; /* monotonic */
	uint64_t started_ns; /* real time */
	uint64_t kill_deadline_ms;
	struct stuck_check stuck_check;
	bool signalled; /* a signal that asks to end was passed on */
	bool announced; /* the library has been told that the command runs */
	bool had_proxy;
	bool timed_out;
	bool killed;
	bool reported;	      /* init has told how the command ended, and that nothing is left */
	bool is_lingering;    /* we are the child of linger_fork() */
	bool may_be_orphaned; /* as that child, until the sandbox is seen to have no owner */
	struct init_note end; /* its type is INIT_LINGERS if processes may go on */
	struct sbx_error failure;
	struct strv troubles; /* of sbx itself: hints that are given however the command ended */
};

/* Returns when the command has ended, or must be ended by force. */
void supervisor_watch(struct supervisor *supervisor);
/* Returns when all output has been delivered, or the caller has stopped waiting for it. */
void supervisor_drain(struct supervisor *supervisor);

/* After supervisor_watch(): whether anyone has asked for the end, before or since. */
bool supervisor_is_told_to_end(struct supervisor *supervisor);

/* After INIT_LINGERS: as fork(), or a negative errno. The child takes over the processes. */
pid_t linger_fork(struct supervisor *supervisor);
/* Whether the sandbox's owner has died. Nobody would then stop what lingers. */
bool linger_is_orphaned(struct supervisor *supervisor);
/* Adds a hint if processes linger in a sandbox that may be removed with its owner's end. */
void linger_explain_owner(struct supervisor *supervisor);
/* Adds a hint if the command left processes, and they were ended. */
void linger_explain_end(struct supervisor *supervisor);

/* Does nothing if a check is under way. */
void stuck_check_begin(struct stuck_check *check);
/* For when due_ms has come. Returns true if the command must be killed. */
bool stuck_check_step(struct stuck_check *check, const struct supervisor *supervisor);
/* Waits some seconds for the tree of a killed init, and frees what it waits for. True if it ended.
 */
bool stuck_await_init(const struct runner *runner, const struct launch *launch);
/* Waits for the answer to keeper_tell_command_ended(), while the keeper works. */
int stuck_await_keeper(struct supervisor *supervisor, struct sbx_error *err);

/*
 * Has the kernel send us SIGCONT at intervals, since the timeout and the limits must hold even if
 * we get a SIGSTOP. A child does not inherit that. Any wait may be interrupted by it.
 */
void resume_self_regularly(void);
bool signal_is_from_timer(const siginfo_t *info);

/* Lines for a person on what a failed command was refused, and which option would allow it. */
json_t *hints_for(const struct launch *launch, int wait_status, const json_t *denials);
/* Adds one line on @denial, for a command that still runs, if it is about a host. */
void hint_while_running(const struct launch *launch, const json_t *denial, struct strv *out);

/*
 * Fails every request to the FUSE mount at @root_fd, after its keeper was killed. The kernel would
 * do that when the keeper's last thread ends. But a thread that is reporting a host edit can be
 * stuck in the kernel, on a lock that an unanswered request holds.
 */
void workspace_abort(int root_fd);
/* The same for the mount at @path, as the keeper @keeper_pin sees it. With -1, as we do. */
int workspace_abort_at(int keeper_pin, const char *path);

/* See supervisor_cover_caches(). The process must have one thread. */
int caches_cover(const char *state_dir, const char *sandbox_dir, struct sbx_error *err);
