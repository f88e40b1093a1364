/* The Unix sockets that the host's programs have bound to a path. */
#pragma once

#include "common/strv.h"

/* Adds each, with symlinks resolved; those in /run only @with_run. A failure sets out->failed. */
void sockets_collect(bool with_run, struct strv *out);
