/* Mounts as descriptors (Linux 5.12), so that no path is resolved twice. All return -errno. */
#pragma once

#include <linux/mount.h>
#include <stdint.h>

#include "common/strv.h"

/* A detached copy of the tree at @path in @dir_fd ("" for itself), with @attributes set. */
int mount_clone(int dir_fd, const char *path, uint64_t attributes);
/* A new, detached file system. @options are keys and values in turn, and end with NULL. */
int mount_new(const char *type, uint64_t attributes, const char *const *options);
/* Puts the detached @tree over @name in @dir_fd. A symlink there is never followed. */
int mount_attach(int tree, int dir_fd, const char *name);
int mount_change(int tree, unsigned flags, struct mount_attr change);
/* Mounts an overlay on the directory @point. Its syncs do nothing. */
int mount_overlay(int lower, int upper, int work, int point);
/* Has the file system that is mounted at @path look up again each name that is not in use. */
int mount_forget_names(const char *path);

/* What a command that runs as uid 0 needs besides having no capabilities: it owns root's files. */

/* Makes the detached @tree belong to nobody, so that only what anyone may read can be read. */
int root_map_to_nobody(int tree);
/* For where that cannot be done: adds each path below @directory that not everyone may read. */
int root_list_private(const char *directory, struct strv *out);
