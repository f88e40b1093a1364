/* The seccomp filters. filter_rules.c states them, and libseccomp compiles them at build time. */
#pragma once

#include <linux/filter.h>
#include <sched.h>
#include <stdint.h>

#define NAMESPACE_FLAGS                                                                            \
	(CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER |             \
	 CLONE_NEWPID | CLONE_NEWNET)

#ifdef __s390__
#define CLONE_FLAGS_ARGUMENT 1
#else
#define CLONE_FLAGS_ARGUMENT 0
#endif

/* A command's filter is the one whose number is the sum of its traits. */
enum filter_id {
	FILTER_COMMAND = 0,
	FILTER_ALLOW_NESTING = 1 << 0,
	FILTER_NOTIFY_FORKS = 1 << 1,
	FILTER_NO_FALLOCATE = 1 << 2,

	FILTER_KEEPER = 1 << 3,
	FILTER_PROXY,
	FILTER_MOUNTER,
	FILTER_SCREEN,
	FILTER_COUNT,
};

extern const struct sock_fprog filter_programs[FILTER_COUNT];

enum notified_call {
	NOTIFIED_UNKNOWN,
	NOTIFIED_CLONE,
	NOTIFIED_FORK,
	NOTIFIED_UNSHARE,
	NOTIFIED_SIGACTION,
};

/* The calls that may notify, by each entry point's numbers. An arch of 0 ends the list. */
struct notified_syscall {
	uint32_t arch;
	int number;
	enum notified_call call;
};

extern const struct notified_syscall filter_notified_syscalls[];

/*
 * Sets no_new_privs and loads a filter. If it notifies a supervisor of calls, *@ret_listener is the
 * descriptor to answer them on, and otherwise -1.
 */
int filter_load(unsigned id, int *ret_listener);

/* Gives up every capability but those in the mask @keep, for good. */
int capabilities_drop(unsigned long long keep);
