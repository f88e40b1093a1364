/* Where this process sees file systems mounted. */
#pragma once

#include "common/strv.h"

/* Adds each mount point to @out. 0 or a negative errno. */
int mount_table_read(struct strv *out);
