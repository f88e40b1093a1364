/* The files that sbx_open_write() has opened, so that no verb takes a half-written one. */
#pragma once

#include "launcher/api/workspace/mounted.h"

/* Notes that @fd, until it is closed, writes @path. The caller shares SANDBOX_LOCK_TURN. */
void writes_note(const struct sbx_sandbox *sandbox, const struct mounted *mounted, const char *path,
		 int fd);

/*
 * Returns once each of those is closed, or -EBUSY, naming @verb, after a few seconds. @locks holds
 * SANDBOX_LOCK_TURN, so no other begins.
 */
int writes_await(struct sbx_sandbox *sandbox, int locks, const char *verb, struct sbx_error *err);
