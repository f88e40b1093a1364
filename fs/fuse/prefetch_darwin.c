/* Only a private mount is prefetched, and macOS has none. */
#include "fs/fuse/prefetch.h"

struct prefetch *prefetch_new(struct tree *tree, const char *mount_point, int trace_fd)
{
	(void)tree, (void)mount_point;
	closep(&trace_fd);
	return NULL;
}

bool prefetch_is_caller(struct prefetch *prefetch, pid_t pid)
{
	(void)prefetch, (void)pid;
	return false;
}

void prefetch_note(struct prefetch *prefetch, enum access access, const struct node *node,
		   const char *name)
{
	(void)prefetch, (void)access, (void)node, (void)name;
}

void prefetch_note_file(struct prefetch *prefetch, const struct node *directory)
{
	(void)prefetch, (void)directory;
}

void prefetch_set_pace(struct prefetch *prefetch, bool is_tight)
{
	(void)prefetch, (void)is_tight;
}

void prefetch_rest(struct prefetch *prefetch)
{
	(void)prefetch;
}
