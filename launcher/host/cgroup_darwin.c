/* macOS has no cgroups. */
#include "launcher/host/cgroup.h"

#include <errno.h>
#include <stddef.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

struct cgroup_place cgroup_find_place(void)
{
	return (struct cgroup_place){ .obstacle = "macOS has no cgroups" };
}

void cgroup_place_clear(struct cgroup_place *place)
{
}

void cgroup_prepare_place(struct cgroup_place *place)
{
}

char *cgroup_enter(const struct cgroup_place *place, const char *id, uint64_t memory_bytes,
		   uint64_t tasks, pid_t pid)
{
	return NULL;
}

int cgroup_limit_tasks(const char *directory, uint64_t tasks)
{
	return -ENOTSUP;
}

struct cgroup_events cgroup_events(const char *directory)
{
	return (struct cgroup_events){ 0 };
}
