/* What goes on in a sandbox, as its locks tell. */
#pragma once

#include "launcher/state/sandbox.h"

/* How long work outlasts the run that made it. */
#define WORK_GRACE_MS UINT64_C(86400000)

struct activity {
	bool owner_alive;
	bool orphaned;
	bool command_running;
	bool keeper_up;
	uint64_t last_used_ms;
	uint64_t expires_at_ms; /* 0 if no end is set */
};

/* Whether the removal of the sandbox in @dir_fd has begun, or its making has not ended. */
bool sandbox_is_gone(int dir_fd);

int sandbox_observe(const struct sbx_sandbox *sandbox, struct activity *ret, struct sbx_error *err);

/* @start_ms + @span_ms, but no more than the store and JSON can hold. */
uint64_t time_after(uint64_t start_ms, uint64_t span_ms);

/* As sandbox_open_locks(), by a directory. A whole sandbox that has lost the file gets a new one.
 */
int sandbox_open_locks_at(int dir_fd);
/* Fails with -ENOENT, saying that @sandbox has been removed. */
int error_sandbox_gone(const struct sbx_sandbox *sandbox, struct sbx_error *err);
