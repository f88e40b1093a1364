#include "launcher/api/sandbox/describe.h"

#include "launcher/host/cgroup.h"

struct mechanism {
	const char *name;
	const char *exactness;
};

static const struct mechanism memory_by_cgroup = {
	"cgroup", "exact: the kernel ends a process at the limit"
};
static const struct mechanism memory_by_sampling = {
	"sampling", "checked about every 20 ms; the largest command is ended once the sum is over"
};
static const struct mechanism pids_by_cgroup = {
	"cgroup", "exact: a fork or a new thread past the limit fails"
};
static const struct mechanism pids_by_gate = {
	"seccomp",
	"a fork or a new thread past the limit fails; forks made at the same instant may pass it"
};
static const struct mechanism cpu_by_sampling = {
	"sampling", "checked about every 20 ms; the command is ended once it is over"
};
static const struct mechanism disk_by_both = {
	"fuse+sampling",
	"exact in the workspace, where writes fail; elsewhere checked about every 20 ms, and a "
	"command that is over and growing is ended"
};

static bool add(json_t *report, const char *name, uint64_t value, const struct mechanism *mechanism)
{
	return value == 0 ||
	       json_object_set_new(report, name,
				   json_pack("{s:I,s:s,s:s}", "value", (json_int_t)value,
					     "mechanism", mechanism->name, "exactness",
					     mechanism->exactness)) == 0;
}

json_t *limits_describe(const struct policy *policy)
{
	const struct limits *limits = &policy->limits;
	_cleanup_json_ json_t *report = json_object();
	_cleanup_free_ char *cgroup =
		policy->provider == PROVIDER_PROCESS ? cgroup_find_delegated() : NULL;

	bool whole = add(report, "memory", limits->memory_bytes,
			 cgroup ? &memory_by_cgroup : &memory_by_sampling) &&
		     add(report, "pids", limits->pids, cgroup ? &pids_by_cgroup : &pids_by_gate) &&
		     add(report, "cpu_time", limits->cpu_ms, &cpu_by_sampling) &&
		     add(report, "disk", limits->disk_bytes, &disk_by_both);
	return whole ? TAKE_PTR(report) : NULL;
}
