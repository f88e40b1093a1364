/* Limits that the kernel enforces, where a cgroup v2 with the controllers is delegated to us. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* The directory of the nearest such cgroup above ours, or NULL. */
char *cgroup_find_delegated(void);

/* Moves @pid into the cgroup of the sandbox @id. Its directory, or NULL if that cannot be done. */
char *cgroup_enter(const char *id, uint64_t memory_bytes, uint64_t pids, pid_t pid);

struct cgroup_events {
	uint64_t memory_kills;
	uint64_t refused_forks;
};

struct cgroup_events cgroup_events(const char *directory);
