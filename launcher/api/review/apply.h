/* apply, for a review. */
#pragma once

#include "fs/change/chosen.h"

/* sbx_apply_at(). With @chosen, it applies only those of the changes. */
int apply_changes(struct sbx_sandbox *sandbox, int64_t checkpoint, const char *const *pathspecs,
		  const struct chosen_changes *chosen, unsigned flags, struct sbx_changes **ret,
		  struct sbx_error *err);
