/* Putting paths of a workspace back, for restore and for `fork --clean`. */
#pragma once

#include "fs/change/changes.h"

/*
 * Makes the selected paths what they are in @source, or with a NULL @source in the base, and adds
 * those that it wrote to @restored. The ignore rules are the base's. Fails if any still differs.
 */
int restore_paths(struct tree *tree, const struct change_selection *selection, struct base *source,
		  struct sbx_changes *restored, struct sbx_error *err);

/* Drops everything that the sandbox did except @changes, which may come from another tree. */
int restore_all_but(struct tree *tree, const struct changes *changes, struct sbx_error *err);
