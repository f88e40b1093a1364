/* macOS has no cgroups. */
#include "launcher/host/cgroup.h"

#include <stddef.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

char *cgroup_find_delegated(void)
{
	return NULL;
}

char *cgroup_enter(const char *id, uint64_t memory_bytes, uint64_t pids, pid_t pid)
{
	return NULL;
}

struct cgroup_events cgroup_events(const char *directory)
{
	return (struct cgroup_events){ 0 };
}
