/*
 * What each running command of a sandbox uses, so that a limit holds for their sum. It is a file of
 * entries. An entry counts while its lock is held, so a supervisor that dies leaves nothing behind.
 */
#pragma once

#include <stdint.h>

struct command_usage {
	uint64_t memory_bytes;
	uint64_t tasks;
	uint64_t cgroup; /* the inode of the sandbox's cgroup that it is in, or 0 */
};

struct usage_file {
	int fd;
	unsigned slot;
	uint64_t cgroup; /* as in our own entry */
};

struct others_usage {
	struct command_usage sum;
	uint64_t largest_memory;
	/* Callers in different cgroups can put commands in different ones. */
	uint64_t commands_here, commands_elsewhere, tasks_elsewhere;
};

int usage_file_open(int sandbox_dir_fd, uint64_t cgroup, struct usage_file *out);
/* Reads what the others use, and locks the file until usage_file_unlock(). */
struct others_usage usage_file_lock(const struct usage_file *usage_file);
/* Writes @own, and unlocks the file. */
void usage_file_unlock(const struct usage_file *usage_file, struct command_usage own);
