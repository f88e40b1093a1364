/* Building the git state that plan/git then mounts. */
#pragma once

#include "launcher/state/git_layout.h"

/* Call it before planning each command: it builds what is missing or out of date. */
int git_prepare(const struct sandbox_spec *spec, struct sbx_error *err);

/* Makes "index" in @staging, with what the sandbox cannot see marked skip-worktree. */
int index_build(const struct sandbox_spec *spec, const struct staging *staging,
		struct sbx_error *err);
/* Makes GIT_PARTIAL_INDEX anew if the real index has changed. */
int index_refresh_partial(const struct sandbox_spec *spec, struct sbx_error *err);
