/*
 * Prefetching for a client that looks up file after file by name, as git does.
 *
 * Each such lookup is a request, where one listing would bring a whole directory. The kernel takes
 * names only in replies, so a prefetch thread lists the directory through the mount, as any client
 * would. Being an ordinary listing, that cannot make a cache wrong.
 */
#pragma once

#include "fs/tree/node.h"

struct prefetch;

/* Threads start when there is something to do. NULL if memory runs out. */
struct prefetch *prefetch_new(const char *mount_point);

/* Call with the tree locked. @prefetch and @directory may be NULL. */
void prefetch_note_lookup(struct prefetch *prefetch, struct tree *tree,
			  const struct node *directory);
void prefetch_note_listing(struct prefetch *prefetch, const struct node *directory);
