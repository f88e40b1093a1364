/* git's pathspecs, with the magic words top, literal, glob, icase and exclude. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/error.h"

struct pathspec;

/*
 * @specs start from the root, and an empty list selects everything. An absolute one must lie below
 * @root_path, which may be NULL. Unknown magic is -EINVAL, and a way out of the root -EXDEV.
 */
int pathspec_new(const char *const *specs, const char *root_path, struct pathspec **ret,
		 struct sbx_error *err);
void pathspec_free(struct pathspec *pathspec);
DEFINE_CLEANUP(struct pathspec *, pathspec_free)

/* Whether the file at the normalized @path is selected. A NULL @pathspec selects everything. */
bool pathspec_match(const struct pathspec *pathspec, const char *path);
/* False only if no file below @directory is selected. */
bool pathspec_reaches_below(const struct pathspec *pathspec, const char *directory);
