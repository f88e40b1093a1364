#include "launcher/ipc/process.h"

#include <errno.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "common/lock.h"

enum {
	/* More than answering a few questions takes. */
	LEAST_WORK_NS = 1000 * 1000,
};

/* If the pid still holds the lock once it is pinned, the pinned process is the lock's owner. */
static int pin_owner(int locks, struct lock_owner owner)
{
	_cleanup_close_ int pin = owner.pid > 0 ? process_pin(owner.pid) : -ESRCH;
	struct lock_owner again;

	bool same = lock_find_owner(locks, owner.number, owner.number + 1, &again) &&
		    again.pid == owner.pid;
	return same && pin >= 0 ? take_fd(&pin) : -ESRCH;
}

static bool signal_owner(int locks, struct lock_owner owner, int signo)
{
	_cleanup_close_ int pin = pin_owner(locks, owner);

	return pin >= 0 && process_signal(pin, owner.pid, signo) == 0;
}

static struct lock_owner find_keeper(int locks)
{
	struct lock_owner owner = { HELPER_LOCK_KEEPER, 0 };

	lock_find_owner(locks, HELPER_LOCK_KEEPER, HELPER_LOCK_KEEPER + 1, &owner);
	return owner;
}

int keeper_pin(int locks)
{
	return pin_owner(locks, find_keeper(locks));
}

bool keeper_signal(int locks, int signo)
{
	return signal_owner(locks, find_keeper(locks), signo);
}

/* The kernel names any one lock of a range, not the lowest. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than there are commands
static void signal_owners(int locks, unsigned first, unsigned end, int signo)
{
	struct lock_owner owner;

	for (; first < end && lock_find_owner(locks, first, end, &owner);
	     first = owner.number + 1) {
		signal_owner(locks, owner, signo);
		signal_owners(locks, first, owner.number, signo);
	}
}

void supervisors_signal(int locks, int signo)
{
	signal_owners(locks, HELPER_LOCK_FIRST_SUPERVISOR, HELPER_LOCK_END, signo);
}

uint64_t keeper_idle_ms(struct keeper_progress *progress, int locks)
{
	uint64_t now = monotonic_ms(), cpu_ns = progress->cpu_ns;
	struct lock_owner owner = find_keeper(locks);

	progress->suspended = false;
	if (owner.pid > 0)
		process_sample(owner.pid, &cpu_ns, &progress->suspended);

	if (!progress->since_ms || owner.pid != progress->pid ||
	    cpu_ns >= progress->cpu_ns + LEAST_WORK_NS)
		*progress = (struct keeper_progress){ owner.pid, progress->suspended, cpu_ns, now };
	return now - progress->since_ms;
}
