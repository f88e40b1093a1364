/* What the removal of a sandbox would lose, and the notices of what went to the trash. */
#pragma once

#include "launcher/state/trash.h"

/*
 * Replaces @contents with the work and the ignored output that removing the sandbox would lose. A
 * failure counts as work, and is reported as a notice.
 */
void sandbox_survey(struct sbx_sandbox *sandbox, struct trash_note *contents);
/* The same for a workspace alone, into a zeroed @out. */
int survey_workspace(const struct sandbox_spec *spec, struct trash_note *out,
		     struct sbx_error *err);

/* Says what is in the trash, and how to get it back. */
void trash_notice(const struct sbx_sandbox *sandbox, const struct trash_note *note);
/* After work was written to a handle from trash_open_for_work(): updates its note, and says so. */
void trash_announce(struct sbx_sandbox *sandbox);
