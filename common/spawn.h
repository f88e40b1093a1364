/* Starting other programs, safely from any thread of any process. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "common/buffer.h"
#include "common/error.h"

struct spawn {
	const char *const *argv; /* argv[0] is a path */
	const char *const *envp; /* NULL: none at all */
	/* The child's descriptors 0, 1, 2...; it has no others. -1, or none, is /dev/null. */
	const int *fds;
	size_t fd_count;
	const char *cwd; /* NULL: ours */
	bool new_session;
};

/*
 * The program starts with default signal handling and nothing blocked. With a NULL @ret_pid it is
 * not our child, and there is nothing to reap.
 */
int spawn_program(const struct spawn *spawn, pid_t *ret_pid, struct sbx_error *err);

/* Reaps @pid and returns its wait status. -ECHILD if this process ignores SIGCHLD. */
int spawn_wait(pid_t pid);

/*
 * Runs a program without input, for at most @timeout_ms (-1: no limit). Returns its exit code,
 * 128 plus the signal that ended it, or a negative errno. About a MiB of its output and errors goes
 * to @out, which may be NULL.
 */
int spawn_capture(struct spawn spawn, int timeout_ms, struct buffer *out);

/* Looks @name up in the absolute directories of $PATH, then in the system's. -ENOENT if absent. */
int find_program(const char *name, char **ret_path);

/* One of our own programs or modules: beside this code in a build tree, else in libexec. */
int find_helper(const char *name, char **ret_path, struct sbx_error *err);
