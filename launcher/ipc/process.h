/*
 * Finding the process of a keeper or a supervisor that may not answer, to watch or signal it.
 *
 * No pid is stored. Each holds a byte of the sandbox's lock file by lock_take_as_process(), so the
 * kernel names the process for exactly as long as it lives. @locks is any descriptor of that file.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Bytes of the lock file, above those of SANDBOX_LOCK_FIRST_INIT. */
enum {
	HELPER_LOCK_KEEPER = 1 << 24,
	HELPER_LOCK_PROXY,	      /* shared, by the open file that the proxy inherits */
	HELPER_LOCK_FIRST_SUPERVISOR, /* plus its pid */
	HELPER_LOCK_END = 1 << 25,
};

/* As process_pin(). */
int keeper_pin(int locks);
/* Returns whether there was a keeper to send @signo to. */
bool keeper_signal(int locks, int signo);
void supervisors_signal(int locks, int signo);

/*
 * Tells a busy keeper from one that is stuck. Copying a file takes CPU time, however slow the disk;
 * waiting for a base that does not answer takes none. Starts zeroed.
 */
struct keeper_progress {
	pid_t pid; /* 0 if there is no keeper, or it is in a pid namespace that we cannot see */
	bool suspended;
	uint64_t cpu_ns;
	uint64_t since_ms; /* monotonic: when it was last seen to have worked */
};

/* Looks again. Returns for how many milliseconds the keeper has done nothing. */
uint64_t keeper_idle_ms(struct keeper_progress *progress, int locks);

/* The platform's part. */

/* A descriptor by which process_signal() reaches @pid and no later process, or a negative errno. */
int process_pin(pid_t pid);
int process_signal(int pin, pid_t pid, int signo);
/* Leaves the outputs alone if @pid cannot be read. */
void process_sample(pid_t pid, uint64_t *cpu_ns, bool *suspended);
