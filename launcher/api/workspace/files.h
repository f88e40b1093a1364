/* What other verbs need of sbx_open_read() and sbx_open_write(). */
#pragma once

#include "launcher/state/sandbox.h"

/*
 * Returns once every file from sbx_open_write() is closed, or -EBUSY, naming @verb, after a few
 * seconds. @locks holds SANDBOX_LOCK_QUEUE, so no other write begins.
 */
int writes_await(struct sbx_sandbox *sandbox, int locks, const char *verb, struct sbx_error *err);

/* Follows no symlink. A descriptor, -EISDIR, -ENXIO for any other type, or another -errno. */
int open_regular(int dir_fd, const char *name, int flags);
