/* The records of a sandbox's sessions. See docs/format.md. */
#pragma once

#include "common/json.h"
#include "launcher/state/sandbox.h"

#define SANDBOX_SESSIONS "sessions"

/* The locks in a record. The session's holder has them all. */
enum session_lock {
	SESSION_LOCK_ALIVE,
	SESSION_LOCK_ATTACHED,
	SESSION_LOCK_ENDED,
};

struct session_record {
	unsigned number; /* from 1 */
	int fd;		 /* holds SESSION_LOCK_ALIVE */
	int listener;
};

/* Adds a record, and its socket. The caller closes both descriptors. */
int session_record_create(const struct sbx_sandbox *sandbox, const struct strv *argv,
			  struct session_record *ret, struct sbx_error *err);
void session_record_remove(int sandbox_dir_fd, unsigned number);

/* A descriptor. -ENOENT if there is no such session, and -ECONNREFUSED if it is lost. */
int session_connect(int sandbox_dir_fd, unsigned number);

/* An array of {"number", "state", "command", "started_at_ms"}. NULL if memory runs out. */
json_t *sessions_describe(int sandbox_dir_fd);
