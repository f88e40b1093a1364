/*
 * Numbered locks in one file. A lock belongs to the open file description: it goes with a passed or
 * inherited descriptor, ends when the last copy is closed, and keeps threads apart if each opens
 * the file for itself.
 */
#pragma once

enum lock_flags {
	LOCK_FLAG_SHARED = 1 << 0,
	LOCK_FLAG_WAIT = 1 << 1,
};

/* 0, -EBUSY if another holds it, or another negative errno. */
int lock_take(int fd, unsigned number, unsigned flags);
int lock_release(int fd, unsigned number);
/* 1 if another description holds it, 0 if not, or a negative errno. */
int lock_is_held(int fd, unsigned number);
