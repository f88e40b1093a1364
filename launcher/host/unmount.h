/* Unmounting a FUSE file system on the host. */
#pragma once

#include "common/error.h"

/* Detaches the mount at @dir, in use or not. */
int host_unmount(const char *dir, struct sbx_error *err);
