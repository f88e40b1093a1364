/* What a prefetch thread does: one access through the mount, whose result only the kernel keeps. */
#pragma once

#include "fs/fuse/trace.h"

/* @path is anyone's text: nothing outside @root_fd is touched. A failure is of no consequence. */
void fetch(int root_fd, enum access access, const char *path);
