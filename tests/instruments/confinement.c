/*
 * Widens each Landlock ruleset and seccomp filter as it is applied, by what an instrument needs:
 * to write its output, to read the programs for their symbols, and to stop threads for a leak
 * check.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/cleanup.h"
#include "tests/instruments/instruments.h"

WRAPS(syscall);

enum {
	READING = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR,
	TRUNCATING = 1 << 14,
	WRITING = LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_MAKE_REG | TRUNCATING,
};

static const struct {
	const char *path;
	unsigned access;
} needed_paths[] = {
	{ INSTRUMENT_OUTPUT, READING | WRITING },
	{ "/proc", READING },
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
	{ INSTRUMENT_OUTPUT "/..", READING },
	{ "/usr/lib", READING },
#endif
};

/* One right at a time: the kernel refuses a rule that names any which the ruleset leaves alone. */
static void allow_needed_paths(long ruleset)
{
	for (size_t i = 0; i < ARRAY_SIZE(needed_paths); i++) {
		_cleanup_close_ int fd = open(needed_paths[i].path, O_PATH | O_CLOEXEC);

		for (unsigned rest = needed_paths[i].access; fd >= 0 && rest; rest &= rest - 1)
			__real_syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH,
				       &(struct landlock_path_beneath_attr){ rest & -rest, fd }, 0);
	}
}

static long allow_everything(long flags)
{
	struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);

	return __real_syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags,
			      &(struct sock_fprog){ 1, &allow });
}

#ifdef __SANITIZE_ADDRESS__
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ALLOW_IF(test, value)                                                                      \
	BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, 1),                                           \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

/* A command's filter stays as it is: init loads that one, and has no such sanitizer. */
static long load_with_leak_check(long flags, const struct sock_fprog *program)
{
	static const struct sock_filter first[] = {
		LOAD(nr),
		ALLOW_IF(BPF_JEQ, SYS_ptrace),
		ALLOW_IF(BPF_JEQ, SYS_prctl),
		ALLOW_IF(BPF_JEQ, SYS_getppid),
		ALLOW_IF(BPF_JEQ, SYS_wait4),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 3),
		LOAD(args[0]),
		ALLOW_IF(BPF_JSET, CLONE_UNTRACED),
	};
	struct sock_filter steps[ARRAY_SIZE(first) + BPF_MAXINSNS];

	memcpy(steps, first, sizeof(first));
	memcpy(steps + ARRAY_SIZE(first), program->filter, program->len * sizeof(*steps));
	return __real_syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags,
			      &(struct sock_fprog){ ARRAY_SIZE(first) + program->len, steps });
}
#endif

/* Like syscall() itself, it reads more arguments than it may have been given. */
__attribute__((no_sanitize("address", "thread"))) long __wrap_syscall(long number, ...)
{
	long with[6];
	va_list rest;

	va_start(rest, number);
	for (size_t i = 0; i < ARRAY_SIZE(with); i++)
		with[i] = va_arg(rest, long);
	va_end(rest);

	if (number == SYS_landlock_restrict_self)
		allow_needed_paths(with[0]);
	/* Its filter leaves no way to write a report, and a sanitizer that tries spins for ever. */
	if (number == SYS_seccomp && strcmp(program_invocation_short_name, "sbx-screen") == 0)
		return allow_everything(with[1]);
#ifdef __SANITIZE_ADDRESS__
	if (number == SYS_seccomp && (unsigned)with[0] == SECCOMP_SET_MODE_FILTER)
		return load_with_leak_check(with[1], (const struct sock_fprog *)with[2]);
#endif
	return __real_syscall(number, with[0], with[1], with[2], with[3], with[4], with[5]);
}
