/* bench-timer CMD...: prints the nanoseconds that CMD took. Its own output goes to stderr. */
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"

int main(int argc, char **argv, char **envp)
{
	posix_spawn_file_actions_t actions;
	int status;
	pid_t pid;

	if (argc < 2 || posix_spawn_file_actions_init(&actions) != 0 ||
	    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO) != 0)
		return 2;

	uint64_t start = clock_ns(CLOCK_MONOTONIC);
	int code = posix_spawnp(&pid, argv[1], &actions, NULL, argv + 1, envp);
	if (code != 0) {
		fprintf(stderr, "cannot start %s: %s\n", argv[1], strerror(code));
		return 1;
	}
	if (waitpid(pid, &status, 0) < 0 || status != 0)
		return 1;
	printf("%llu\n", (unsigned long long)(clock_ns(CLOCK_MONOTONIC) - start));
	posix_spawn_file_actions_destroy(&actions);
	return 0;
}
