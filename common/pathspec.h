/* git's pathspecs, with the magic words top, literal, glob, icase, exclude and prefix. */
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
/* The same for a directory, which "DIRECTORY/" selects too. 1, 0 or -ENOMEM. */
int pathspec_match_directory(const struct pathspec *pathspec, const char *path);
/* False only if no file below @directory is selected. */
bool pathspec_reaches_below(const struct pathspec *pathspec, const char *directory);

/* Makes each excluding item select what it excluded. */
void pathspec_include_all(struct pathspec *pathspec);

/* One pathspec that was typed in a directory below the root, rewritten to count from the root. */
struct typed_pathspec {
	char *from_here;  /* as git reads it */
	char *from_root;  /* as if typed at the root; NULL if it says where it starts, like "./x" */
	const char *text; /* what follows the magic */
	bool is_literal;
	bool starts_with_wildcard; /* in its first component */
};

/* Fills the zeroed @out, which needs clearing even on failure. Fails as pathspec_new() does. */
int typed_pathspec_read(const char *spec, const char *root_path, const char *directory,
			struct typed_pathspec *out, struct sbx_error *err);
void typed_pathspec_clear(struct typed_pathspec *typed);
