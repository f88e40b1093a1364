#include "launcher/api/workspace/callers.h"

#include <unistd.h>

#include "common/lock.h"
#include "launcher/ipc/process.h"

enum {
	CALLER_LOCK_FIRST = HELPER_LOCK_END, /* plus its pid */
	CALLER_LOCK_END = 2 * HELPER_LOCK_END,
};

void caller_show(int locks)
{
	lock_take(locks, CALLER_LOCK_FIRST + (unsigned)getpid(), LOCK_FLAG_SHARED);
}

/* The kernel names any one lock of a range, not the lowest. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than there are callers
static pid_t find_suspended(int locks, unsigned first, unsigned end)
{
	struct lock_owner owner;

	for (; first < end && lock_find_owner(locks, first, end, &owner);
	     first = owner.number + 1) {
		pid_t pid = (pid_t)(owner.number - CALLER_LOCK_FIRST);
		bool suspended = false;
		uint64_t cpu_ns = 0;

		process_sample(pid, &cpu_ns, &suspended);
		if (!suspended)
			pid = find_suspended(locks, first, owner.number);
		if (pid)
			return pid;
	}
	return 0;
}

pid_t callers_find_suspended(int locks)
{
	return find_suspended(locks, CALLER_LOCK_FIRST, CALLER_LOCK_END);
}

bool callers_report_suspended(int locks, const struct reporter *reporter)
{
	int pid = (int)callers_find_suspended(locks);

	if (pid)
		report_notice(
			reporter,
			"process %d is suspended in the middle of an apply or other work; this "
			"waits until you resume that with `fg` or `kill -CONT %d`",
			pid, pid);
	return pid != 0;
}
