/* What the sweep of the sandboxes and that of the trash share. */
#pragma once

#include "launcher/state/sandbox.h"

struct sweep {
	struct sbx *sbx;
	unsigned flags;
	uint64_t older_than_ms;
};

enum sweep_outcome {
	OUTCOME_NOT_DUE,
	OUTCOME_REMOVED,
	OUTCOME_TRASHED,
	OUTCOME_TRIMMED,
	OUTCOME_KEPT,
	OUTCOME_FAILED,
};

/* Whether SBX_SWEEP_OLDER_THAN selects what was last used then. */
bool sweep_finds_unused(const struct sweep *sweep, uint64_t last_used_ms);

/* Adds a line to the report's list for @outcome, if it has one. 0 or -ENOMEM. */
int sweep_report_add(json_t *report, enum sweep_outcome outcome, const char *id, const char *name,
		     const char *reason);

/* Keeps the trash within its time and its size, or with SBX_SWEEP_FORCE empties it. */
int sweep_trash(const struct sweep *sweep, json_t *report, struct sbx_error *err);
