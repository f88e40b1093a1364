/* Only a private mount is prefetched, and macOS has none. */
#include "fs/fuse/prefetch.h"

struct scouts *scouts_new(const char *mount_point)
{
	(void)mount_point;
	return NULL;
}

void scouts_note_lookup(struct scouts *scouts, struct tree *tree, const struct node *directory)
{
	(void)scouts, (void)tree, (void)directory;
}

void scouts_note_listing(struct scouts *scouts, const struct node *directory)
{
	(void)scouts, (void)directory;
}
