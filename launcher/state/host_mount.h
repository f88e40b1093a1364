/*
 * Records of where the host sees the workspace, to unmount it after the keeper has ended. A host
 * mount is the keeper's own, which some providers need. A user mount is the mounter's, for `mount`.
 */
#pragma once

#include <stdbool.h>

#include "common/error.h"

/* Unmounts @dir if it is a FUSE mount whose server is gone. */
int unmount_if_dead(const char *dir, struct sbx_error *err);

int host_mount_note(int sandbox_dir_fd, const char *dir, struct sbx_error *err);
/* Once the keeper has ended: unmounts what is left of both kinds, and removes their records. */
int host_mount_remove(int sandbox_dir_fd, struct sbx_error *err);

int user_mount_note(int sandbox_dir_fd, const char *dir, struct sbx_error *err);
/* *@ret_dir is NULL unless a mounter is running. @ret_read_only may be NULL. */
int user_mount_find(int sandbox_dir_fd, char **ret_dir, bool *ret_read_only, struct sbx_error *err);
/* Unmounts it even if the mounter does not end, and removes the record. */
int user_mount_remove(int sandbox_dir_fd, struct sbx_error *err);
