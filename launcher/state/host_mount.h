/* A record of where the host sees the workspace, to unmount it after the keeper has ended. */
#pragma once

#include "common/error.h"

int host_mount_note(int sandbox_dir_fd, const char *dir, struct sbx_error *err);

/* Unmounts what the record names, if that is still a dead workspace, and removes the record. */
int host_mount_remove(int sandbox_dir_fd, struct sbx_error *err);
