/* Telling which new file a removed one became. */
#pragma once

#include "fs/change/changes.h"
#include "fs/change/safety.h"

/* The other end of a rename. */
struct partner {
	const struct change *change;
	bool same_bytes; /* false also if they were not compared */
};

/* @partners has a zeroed one for each of @changes. */
int renames_find(struct tree *tree, const struct changes *changes, const struct safety_check *check,
		 struct partner *partners, struct sbx_error *err);
