/*
 * What macOS lacks. sandbox-exec does all the isolating and then becomes init, so killing the
 * runner kills init. The supervisor refuses the limits that need a pid namespace, so it never has a
 * /proc or a seccomp listener to pass here. A pipe cannot be peeked at, so input from one is read
 * ahead of the command. sbx knows of no way to abort a FUSE connection.
 */
#include "launcher/helpers/supervisor/supervisor.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

int runner_enter(struct runner *runner, const struct launch *launch, struct sbx_error *err)
{
	return 0;
}

int root_build(const struct launch *launch, struct sbx_error *err)
{
	return 0;
}

int runner_seal(struct runner *runner, const struct launch *launch, struct sbx_error *err)
{
	return 0;
}

void runner_wake_init(const struct runner *runner)
{
}

void runner_kill_init(const struct runner *runner)
{
}

ssize_t pipe_peek(int from, int to, size_t size)
{
	return -EINVAL;
}

int pipe_resize(int fd, size_t size)
{
	return -EINVAL;
}

int workspace_abort_at(int keeper_pin, const char *path)
{
	return -ENOTSUP;
}

void workspace_abort(int root_fd)
{
}

void limiter_answer(struct limiter *limiter, int listener)
{
}

uint64_t meter_tasks(struct process_tree tree)
{
	return 0;
}

bool meter_waits_for_fuse(struct process_tree tree)
{
	return false;
}

/* No timer here can send SIGCONT. `stop` kills a supervisor that stays suspended. */
void resume_self_regularly(void)
{
}

bool signal_is_from_timer(const siginfo_t *info)
{
	return false;
}

uint64_t meter_cpu_ms(struct process_tree tree)
{
	return 0;
}

uint64_t meter_memory(struct process_tree tree, pid_t init, uint64_t unlinked_bytes,
		      uint64_t threshold)
{
	return 0;
}

struct unlinked_files meter_unlinked_files(struct process_tree tree, dev_t device)
{
	return (struct unlinked_files){ 0 };
}

pid_t meter_pid_of(int fd)
{
	return 0;
}

// NOLINTEND(misc-unused-parameters)

/* A command gets no overlay here. */
int caches_cover(const char *state_dir, const char *sandbox_dir, struct sbx_error *err)
{
	(void)state_dir, (void)sandbox_dir, (void)err;
	return 0;
}
