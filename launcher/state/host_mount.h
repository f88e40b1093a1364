/* The record of a mount that the host sees, by which anyone can take it down after its keeper. */
#pragma once

#include "common/error.h"

int host_mount_note(int sandbox_dir_fd, const char *dir, struct sbx_error *err);

/* Unmounts what the record names, if that is still a dead workspace, and removes the record. */
int host_mount_remove(int sandbox_dir_fd, struct sbx_error *err);

/* The platform's part: detaches the mount at @dir, in use or not. */
int host_mount_detach(const char *dir, struct sbx_error *err);
