/* Only a private mount is prefetched, and macOS has none. */
#include "fs/fuse/prefetch.h"

struct prefetch *prefetch_new(const char *mount_point)
{
	(void)mount_point;
	return NULL;
}

void prefetch_note_lookup(struct prefetch *prefetch, struct tree *tree,
			  const struct node *directory)
{
	(void)prefetch, (void)tree, (void)directory;
}

void prefetch_note_listing(struct prefetch *prefetch, const struct node *directory)
{
	(void)prefetch, (void)directory;
}
