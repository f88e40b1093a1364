/* Python runs cached bytecode in place of its source, so the two are restored together. */
#pragma once

#include "common/pathspec.h"

#define BYTECODE_DIRECTORY "__pycache__"

/*
 * 1 if @path is bytecode, or a cache of it, that @pathspec selects by its own name or by that of
 * its source; 0 if not; or -ENOMEM.
 */
int bytecode_is_selected(const struct pathspec *pathspec, const char *path);
