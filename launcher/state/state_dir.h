/* Opening a state directory. */
#pragma once

#include "launcher/state/sandbox.h"

/* Sets the path, descriptors and store of @sbx. A NULL @path is the default. It is made if missing.
 */
int state_dir_open(struct sbx *sbx, const char *path, struct sbx_error *err);
