/* The processes below one process, as a /proc shows them. Without a /proc there are none. */
#pragma once

#include <sys/types.h>

#include "common/strv.h"

struct process_tree {
	int proc_fd; /* or -1 */
	pid_t root;  /* as that /proc numbers it */
};

/* These add the names of directories in the /proc to @out. What vanishes meanwhile is left out. */

/* 0, or a negative errno if some child may be missing for another reason. */
int process_list_children(int proc_fd, const char *process, struct strv *out);
/* The same for all descendants, parents first, into the empty @out. */
int process_tree_list(struct process_tree tree, struct strv *out);

/* One round after another of killing a tree. Starts zeroed. */
struct tree_kill {
	struct strv killed;    /* in the last round, sorted */
	unsigned fresh_rounds; /* those that found a process which the round before had not */
};

/*
 * Kills the descendants of the caller, which is @tree's root and a subreaper. Returns 1 if some
 * were new, so that there may be more, and 0 if all that is left is to wait. Fails with -EAGAIN if
 * they fork faster than they can be found.
 */
int process_tree_kill(struct process_tree tree, struct tree_kill *state);
void tree_kill_clear(struct tree_kill *state);
