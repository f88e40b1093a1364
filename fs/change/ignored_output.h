/* Which of a workspace's changes are ignored output. */
#pragma once

#include "fs/change/changes.h"

/* Sets the ignored_output, python_cache and top_size of each of @changes. */
int ignored_output_mark(struct tree *tree, const struct change_selection *selection,
			struct changes *changes, struct sbx_error *err);
