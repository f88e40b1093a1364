/*
 * Threads that run ahead of a client which looks at file after file by name, as git does.
 *
 * Each such lookup is a request, where one listing would bring a whole directory. The kernel takes
 * names only in answer to a question, so a scout is itself a client of the mount, and lists the
 * directory. Being an ordinary listing, that cannot make a cache wrong.
 */
#pragma once

#include "fs/tree/node.h"

struct scouts;

/* Threads start when there is something to do. NULL if memory runs out. */
struct scouts *scouts_new(const char *mount_point);

/* For whoever has the tree. @scouts and @directory may be NULL. */
void scouts_note_lookup(struct scouts *scouts, struct tree *tree, const struct node *directory);
void scouts_note_listing(struct scouts *scouts, const struct node *directory);
