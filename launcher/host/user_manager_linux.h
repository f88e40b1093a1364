/* Asking the user's systemd, through busctl. Each call that fails returns a negative errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct user_manager {
	char *cgroup;		/* its own, as /proc/PID/cgroup shows it */
	uint64_t default_tasks; /* the TasksMax of a unit that sets none */
};

int user_manager_describe(struct user_manager *ret);

/* Whether this process is in one of its units, and that has Delegate=. */
bool user_manager_delegates_to_us(void);

/* Asks for a delegated scope that holds @pid, which is moved a moment later. Fails if it exists. */
int user_manager_start_scope(const char *unit, pid_t pid);

/* Moves @pid to @subgroup, such as "/a", in a delegated unit, even from a login session. */
int user_manager_attach(const char *unit, const char *subgroup, pid_t pid);
