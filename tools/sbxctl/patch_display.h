/* A sandbox's diff for a person to read: escaped, coloured and paged. */
#pragma once

#include "tools/sbxctl/invocation.h"

/* Shows the diff on the terminal @fd. @paths and @flags are as for sbx_diff(). */
int patch_display(struct invocation *call, int fd, const char *const *paths, unsigned flags,
		  struct sbx_error *err);
