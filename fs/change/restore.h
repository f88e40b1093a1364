/* Putting paths of a workspace back, and cutting a fork down to its changes. */
#pragma once

#include "fs/change/changes.h"

/*
 * Makes the selected paths what they are in @source, or with a NULL @source in the base, and adds
 * those that it wrote to @restored. The ignore rules are the base's. Fails if any still differs.
 */
int restore_paths(struct tree *tree, const struct selection *selection, struct base *source,
		  struct sbx_changes *restored, struct sbx_error *err);

/* Drops all that the sandbox did but for @changes, which another tree may have given. */
int restore_all_but(struct tree *tree, const struct changes *changes, struct sbx_error *err);
