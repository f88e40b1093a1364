/*
 * Numbered locks in one file. A lock belongs to the open file description: it goes with a passed or
 * inherited descriptor, ends when the last copy is closed, and keeps threads apart if each opens
 * the file for itself.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum lock_flags {
	LOCK_FLAG_SHARED = 1 << 0,
	LOCK_FLAG_WAIT = 1 << 1,
};

/* 0, -EBUSY if another holds it, or another negative errno. */
int lock_take(int fd, unsigned number, unsigned flags);
int lock_release(int fd, unsigned number);
/* 1 if another description holds it, 0 if not, or a negative errno. */
int lock_is_held(int fd, unsigned number);

/*
 * A lock that belongs to this process instead, so that others can learn its pid. It is not
 * inherited, and ends when the process closes any descriptor of the file.
 */
int lock_take_as_process(int fd, unsigned number);

struct lock_owner {
	unsigned number;
	pid_t pid; /* 0 if the lock is an open file's, or the process is out of our sight */
};

/* Finds one lock of another's among the numbers from @first up to, but not including, @end. */
bool lock_find_owner(int fd, unsigned first, unsigned end, struct lock_owner *ret);
