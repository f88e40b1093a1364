/*
 * The commands and watchers that outlast the request that started them. A command has a thread that
 * passes its output to the requests that follow it, and drops the output while none does.
 */
#pragma once

#include "tools/e2b/call.h"

struct follower;

struct process {
	/* Set before process_add(), and constant from then on. */
	json_t *info; /* as List gives it, with its "pid"; NULL for a watcher */
	bool has_terminal;

	/* Set by process_add(). */
	struct process_table *table;
	struct sbx_sandbox *sandbox;
	struct sbx_child *child;
	uint32_t number; /* a command's pid, or a watcher's id */
	int output, errors;

	pthread_mutex_t use;  /* held by the request that uses the next two */
	int input;	      /* non-blocking, or -1 */
	struct buffer unread; /* of a watcher's output */

	pthread_mutex_t mutex; /* protects the next four */
	pthread_cond_t drained;
	struct follower *followers;
	bool has_ended;
	int cause; /* the errno for its followers if its sandbox was ended, or 0 */

	struct process *next; /* the table's mutex protects it */
	atomic_uint references;
};

/* NULL without memory. */
struct process_table *process_table_new(struct service *service);
/* Ends all that was started, with what it left running. */
void process_table_free(struct process_table *table);
size_t process_table_count(struct process_table *table);

/* Has one reference. NULL without memory. */
struct process *process_new(void);
void process_unref(struct process *process);
DEFINE_CLEANUP(struct process *, process_unref)
#define _cleanup_process_ _cleanup_(process_unrefp)

/* Starts @command in the call's sandbox, whose handle it takes. The table keeps a reference. */
int process_add(struct e2b_call *call, struct process *process, const struct sbx_command *command,
		struct sbx_error *err);
/* Takes it out of the table, if it is still there. */
void process_remove(struct process *process);

struct process_key {
	bool is_watcher;
	uint32_t number;
	const char *tag; /* in place of @number, or NULL */
};

/* Returns a reference, or NULL. */
struct process *process_find(struct e2b_call *call, const struct process_key *key);
/* The commands of the sandbox @id. NULL without memory. */
json_t *processes_list(struct process_table *table, const char *id);
bool processes_exist(struct process_table *table, const char *id);
/* An object whose keys are the sandboxes that have had a process. NULL without memory. */
json_t *processes_sandboxes(struct process_table *table);
/* Call it before stopping the sandbox @id. The followers of its commands then fail with @cause. */
void processes_forget(struct process_table *table, const char *id, int cause);

/* follow.c */

/* Sends the command's events as the call's reply, until it ends. @is_new: it has no thread yet. */
int process_follow(struct e2b_call *call, struct process *process, bool is_new,
		   struct sbx_error *err);

/* The times that a streamed reply must keep. */
struct stream_clock {
	uint64_t deadline_ms; /* monotonic, or 0 */
	uint64_t timeout_ms;  /* that the request gave, or 0 */
};

int stream_clock_start(const struct e2b_call *call, struct stream_clock *out,
		       struct sbx_error *err);
/* Waits for @fd to be readable: 1. 0 if it is time for a keepalive; -ETIMEDOUT at the deadline. */
int stream_wait(struct e2b_call *call, const struct stream_clock *clock, int fd,
		struct sbx_error *err);
