/* The kernel overlays behind a launch's MOUNT_OVERLAY and MOUNT_CACHE entries. */
#pragma once

#include <sys/stat.h>

#include "launcher/plan/launch.h"

/*
 * Mounts those that the sandbox lacks so far. Call it in the keeper's mount namespace. If only the
 * caches fail, it succeeds and sets *@ret_hint.
 */
int overlays_mount(const struct launch *launch, char **ret_hint, struct sbx_error *err);

/* Opens what is to be bound for @entry, or returns -ENOENT if nothing is. */
int overlay_open(const struct launch *launch, const struct mount_entry *entry);

/* Makes the directory @dir_fd hold a copy of each of the host's @paths at that path, and no more.
 */
int overlay_update_copies(int dir_fd, const struct strv *paths);

/* Opens the directory at the host's absolute @path below @dir_fd, and makes it if it is missing. */
int overlay_make_path(int dir_fd, const char *path);
/* Gives @fd the owner, mode and times of @status, as far as the caller may. */
int overlay_take_attributes(int fd, const struct stat *status);
