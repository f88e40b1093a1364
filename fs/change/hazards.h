/* What, among the files that an apply would write, could make the host run the sandbox's code. */
#pragma once

#include "fs/change/journal.h"

struct hazard_context {
	const struct journal *journal;
	int root_fd;
	const char *root_path;
	const char *hooks_path; /* core.hooksPath, absolute; or NULL */
	const struct reporter *reporter;
};

/* -EPERM if the result would hold a new directory that git takes for a repository. */
int hazards_refuse(const struct hazard_context *context, struct sbx_error *err);

/* Warns of paths that a host tool may run, and of symlinks that lead outside. */
int hazards_warn(const struct hazard_context *context, struct sbx_error *err);
