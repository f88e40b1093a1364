/* Opening a state directory. */
#pragma once

#include "launcher/state/sandbox.h"

/* Opens @path (NULL: the default) and its store into @sbx, and creates it if it is missing. */
int state_dir_open(struct sbx *sbx, const char *path, struct sbx_error *err);
