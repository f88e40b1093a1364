/*
 * Work on a directory tree that hostile code made. It follows no symlink, and takes any depth with
 * a few descriptors. Removing and measuring enter no other mount. All return 0 or a negative errno.
 */
#pragma once

#include <stdint.h>

#include "common/error.h"

/* Removes @name, whatever its type and the modes in it. A missing one is no failure. */
int subtree_remove(int dir_fd, const char *name, const struct reporter *reporter);

/* Adds the disk space of @name to *@bytes. What vanishes or cannot be read counts as nothing. */
int subtree_size(int dir_fd, const char *name, uint64_t *bytes);

/*
 * Copies the directory @name to the new directory @to_name, with modes, times, user attributes,
 * symlinks, FIFOs and an overlay's whiteouts. A file that is removed meanwhile is left out. Each
 * name of a hard-linked file becomes a file of its own.
 */
int subtree_copy(int dir_fd, const char *name, int to_dir_fd, const char *to_name);
