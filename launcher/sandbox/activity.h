/* What goes on in a sandbox, as its locks tell, and bringing that to an end. */
#pragma once

#include "launcher/sandbox/sandbox.h"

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

enum halt_mode {
	HALT_END_COMMANDS,
	HALT_WHEN_IDLE, /* -EBUSY if a command is running; waits behind others that halt it */
	HALT_IF_UNUSED, /* -EBUSY in both cases */
};

/*
 * Stops the keeper of the sandbox in @dir_fd, which need not be whole. Returns a descriptor; until
 * that is closed nothing starts there, and its holder is the upper layer's writer.
 */
int sandbox_halt(int dir_fd, enum halt_mode mode, struct sbx_error *err);
