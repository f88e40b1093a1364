/* What a command that runs as uid 0 needs besides having no capabilities: it owns root's files. */
#pragma once

#include "launcher/helpers/supervisor/runner.h"

/* Makes the detached @tree belong to nobody, so that only what anyone may read can be read. */
int root_map_to_nobody(int tree);
/* For where that cannot be done: adds each path below @directory that not everyone may read. */
int root_list_private(const char *directory, struct strv *out);
/* Makes all of the /proc of the process @init_fd read-only but its processes' own directories. */
int root_seal_proc(int init_fd, struct sbx_error *err);
