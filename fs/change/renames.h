/* Telling which new file a removed one became. */
#pragma once

#include "fs/change/changes.h"
#include "fs/change/safety.h"

/* @partners has a NULL for each of @changes. Both ends of a rename get the other end there. */
int renames_find(struct tree *tree, const struct changes *changes, const struct safety_check *check,
		 const struct change **partners, struct sbx_error *err);
