/*
 * Changes as text, for diff. A change that cannot be read is left out with a warning, and both
 * functions return how many were.
 */
#pragma once

#include "fs/change/pairs.h"
#include "fs/change/shown.h"

struct patch_output {
	struct patch_target target;
	const struct reporter *reporter;
	struct shown *shown; /* NULL, or it is given each change that the patch shows in full */
};

/* A git patch. */
int patch_write(struct tree *tree, const struct change_pairs *pairs,
		const struct patch_output *output, struct sbx_error *err);

/* A line for each path and a total, in the manner of `git diff --stat`. */
int patch_write_stat(struct tree *tree, const struct change_pairs *pairs,
		     const struct patch_output *output, struct sbx_error *err);
