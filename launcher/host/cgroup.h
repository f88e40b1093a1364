/*
 * A cgroup v2 for a sandbox's commands, by systemd's rules of delegation. It is made inside the
 * caller's cgroup if that is delegated. Otherwise it is made in a scope that the user's systemd
 * delegates to us, but only if the commands escape no limit by going there.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct cgroup_place {
	char *parent;	      /* the directory of the caller's delegated cgroup, or NULL */
	bool in_scope;	      /* in place of that */
	const char *obstacle; /* why there is neither, or NULL */
};

/* Changes nothing. It may run busctl. */
struct cgroup_place cgroup_find_place(void);
void cgroup_place_clear(struct cgroup_place *place);

/*
 * A cgroup that limits its children can hold no process, so this moves those of @place into a
 * child. Call it before the command gets a cgroup namespace, which must not hold its own limits.
 */
void cgroup_prepare_place(struct cgroup_place *place);

/* Moves @pid into the cgroup of the sandbox @id. Its directory, or NULL if that cannot be done. */
char *cgroup_enter(const struct cgroup_place *place, const char *id, uint64_t memory_bytes,
		   uint64_t tasks, pid_t pid);
int cgroup_limit_tasks(const char *directory, uint64_t tasks);

struct cgroup_events {
	uint64_t memory_kills;
	uint64_t refused_forks;
};

struct cgroup_events cgroup_events(const char *directory);
