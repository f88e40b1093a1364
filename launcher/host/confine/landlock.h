/* Landlock, as far as the running kernel has it. A right that it lacks is simply not restricted. */
#pragma once

#include <stdint.h>

/* The kernel's values, which older headers lack. */
enum {
	LANDLOCK_FS_READ_FILE = 1 << 2,
	LANDLOCK_FS_READ = LANDLOCK_FS_READ_FILE | 1 << 3,
	LANDLOCK_FS_REFER = 1 << 13,
	LANDLOCK_FS_UNIX_SOCKET = 1 << 16,
	LANDLOCK_FS_ALL = (1 << 17) - 1,

	LANDLOCK_TCP_ALL = 1 << 0 | 1 << 1,

	LANDLOCK_SCOPE_ABSTRACT_SOCKETS = 1 << 0,
	LANDLOCK_SCOPE_SIGNALS = 1 << 1,
};

enum {
	LANDLOCK_ABI_REFER = 2,
	LANDLOCK_ABI_SCOPES = 6,
	LANDLOCK_ABI_UNIX_SOCKETS = 9,
};

struct landlock_limits {
	uint64_t fs;
	uint64_t tcp;
	uint64_t scopes;
};

struct landlock {
	int fd; /* -1 if this kernel can restrict none of it */
	uint64_t fs;
};

/* 0 without Landlock. */
int landlock_abi(void);

/* All of @limits is refused, but for what landlock_allow() gives back. */
int landlock_begin(struct landlock *out, struct landlock_limits limits);
/*
 * Below the directory @path, or for the one file or socket there if @access is only the right to
 * read or to connect. A missing one is skipped.
 */
int landlock_allow(const struct landlock *ruleset, const char *path, uint64_t access);
/* Binds the calling thread and all that it starts. Needs no_new_privs. */
int landlock_enforce(const struct landlock *ruleset);
void landlock_clear(struct landlock *ruleset);
