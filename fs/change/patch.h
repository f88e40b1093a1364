/*
 * Changes as text, for diff. A change that cannot be read is left out with a warning, and both
 * functions return how many were.
 */
#pragma once

#include "fs/change/changes.h"
#include "fs/change/shown.h"

struct patch_output {
	struct patch_target target;
	const struct reporter *reporter;
	struct shown *shown; /* NULL, or it is given each version that goes into the patch */
};

/* A git patch. */
int patch_write(struct tree *tree, const struct changes *changes, const struct patch_output *output,
		struct sbx_error *err);

/* A line for each path and a total, in the manner of `git diff --stat`. */
int patch_write_stat(struct tree *tree, const struct changes *changes,
		     const struct patch_output *output, struct sbx_error *err);
