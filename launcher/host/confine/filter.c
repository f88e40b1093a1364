/* Loading a seccomp filter, and dropping capabilities. */
#include "launcher/host/confine/filter.h"

#include <linux/capability.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "common/error.h"
#include "launcher/host/confine/owner_rules.h"

/* Linux 5.19: once the supervisor has a call, only a fatal signal interrupts it. */
#define WAIT_KILLABLE (1u << 5)

static bool notifies(const struct sock_fprog *program)
{
	for (size_t i = 0; i < program->len; i++)
		if (program->filter[i].code == (BPF_RET | BPF_K) &&
		    program->filter[i].k == SECCOMP_RET_USER_NOTIF)
			return true;
	return false;
}

static int load(const struct sock_fprog *program, unsigned flags)
{
	long r = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, program);

	return r < 0 ? negative_errno() : (int)r;
}

static int load_with_listener(const struct sock_fprog *program, unsigned id, int *ret_listener)
{
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return negative_errno();

	*ret_listener = -1;
	if (!notifies(program))
		return load(program, 0);

	int fd = load(program, SECCOMP_FILTER_FLAG_NEW_LISTENER | WAIT_KILLABLE);
	if (fd == -EINVAL)
		fd = load(program, SECCOMP_FILTER_FLAG_NEW_LISTENER);

	/*
	 * A process has one listener at most, and a container manager (or WSL) may have taken it.
	 * Calls that would notify then fail by themselves, which is all that a refusal needs.
	 */
	if (fd == -EBUSY && !(id & FILTER_NOTIFY_FORKS))
		return load(program, 0);
	if (fd < 0)
		return fd;

	*ret_listener = fd;
	return 0;
}

int filter_load(unsigned id, int *ret_listener)
{
	struct sock_fprog program;

	if (id >= FILTER_KEEPER)
		return load_with_listener(&filter_programs[id], id, ret_listener);

	int r = owner_rules_prepend(&filter_programs[id], id & FILTER_ALLOW_NESTING, &program);
	if (r < 0)
		return r;

	r = load_with_listener(&program, id, ret_listener);
	free(program.filter);
	return r;
}

int capabilities_drop(unsigned long long keep)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	/* It stops at the last capability, or at once without CAP_SETPCAP. */
	for (unsigned long number = 0; prctl(PR_CAPBSET_DROP, number, 0, 0, 0) == 0; number++)
		continue;

	/* With this, no exec gives any back, not even to root. */
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || syscall(SYS_capget, &header, sets) < 0)
		return negative_errno();

	for (size_t i = 0; i < ARRAY_SIZE(sets); i++) {
		sets[i].effective = sets[i].permitted &= (uint32_t)(keep >> (32 * i));
		sets[i].inheritable = 0;
	}
	return syscall(SYS_capset, &header, sets) < 0 ? negative_errno() : 0;
}
