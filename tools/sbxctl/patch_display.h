/* Making the patch that a call asks for, and showing it to a person. */
#pragma once

#include "tools/sbxctl/invocation.h"

/* sbx_diff(), between what the flags of @call name, and with the context that they ask for. */
int patch_produce(struct invocation *call, const char *const *paths, unsigned flags,
		  sbx_write_fn *write, void *userdata, struct sbx_error *err);
/* Shows that on @fd: escaped, coloured, and on a terminal paged. */
int patch_display(struct invocation *call, int fd, const char *const *paths, unsigned flags,
		  struct sbx_error *err);
/* Whether --color asks for that display even off a terminal. */
bool patch_colour_is_forced(const struct invocation *call);
