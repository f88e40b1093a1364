/*
 * Filling the kernel's caches before a client asks.
 *
 * The kernel takes names and bytes safely only in replies, so prefetch threads make the requests
 * through the mount, as any client would. That cannot make a cache wrong. They act on two guesses:
 * that a client which looks up file after file in a directory, as git does, will want the rest of
 * it, and that what followed a request in the project's trace will follow again.
 *
 * Call all of these with the tree locked. @prefetch may be NULL.
 */
#pragma once

#include "fs/fuse/trace.h"
#include "fs/tree/node.h"

struct prefetch;

/*
 * Takes @trace_fd, which is -1 for no trace. Threads start when there is something to do. NULL if
 * memory runs out.
 */
struct prefetch *prefetch_new(struct tree *tree, const char *mount_point, int trace_fd);

/* Whether a request from @pid is a prefetch thread's. What those read, no command has seen. */
bool prefetch_is_caller(struct prefetch *prefetch, pid_t pid);

/* For a client's request about @node, or about @name in it if that is not NULL. */
void prefetch_note(struct prefetch *prefetch, enum access access, const struct node *node,
		   const char *name);
/* For a client's lookup that has found a file. @directory may be NULL. */
void prefetch_note_file(struct prefetch *prefetch, const struct node *directory);

/*
 * Whether requests now follow each other without a pause, as grep's do. Those stay out of the
 * trace: prefetching would only compete with such a client.
 */
void prefetch_set_pace(struct prefetch *prefetch, bool is_tight);

/* Saves the trace, and drops what is still to be fetched. */
void prefetch_rest(struct prefetch *prefetch);
