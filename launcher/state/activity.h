/* What goes on in a sandbox, as its locks tell. */
#pragma once

#include "launcher/state/sandbox.h"

/* How long a sandbox that holds work is kept after its run has ended: a day. */
#define WORK_GRACE_MS UINT64_C(86400000)

struct activity {
	bool owner_alive;
	bool orphaned;
	bool command_running;
	bool keeper_up;
	uint64_t last_used_ms;
	uint64_t expires_at_ms; /* 0 if no end is set */
};

int sandbox_observe(const struct sbx_sandbox *sandbox, struct activity *ret, struct sbx_error *err);

/* @start_ms + @span_ms, but no more than the store and JSON can hold. */
uint64_t time_after(uint64_t start_ms, uint64_t span_ms);
