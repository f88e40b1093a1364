/* Which git directory a sandbox's git finds, and what the sandbox's directory holds for that. */
#pragma once

#include "launcher/state/sandbox.h"

enum git_layout {
	LAYOUT_NONE,
	LAYOUT_REAL, /* the base's, read-only: through the workspace, or mounted beside it */
	LAYOUT_OWN,  /* one made for the sandbox, which borrows the real objects */
};

/* The entries of SANDBOX_GIT. Commands see only the first two. */
#define GIT_OWN_DIR "own"	  /* empty until the first command */
#define GIT_PARTIAL_INDEX "index" /* stands in for the real one, if the base is below the root */
#define GIT_VERIFIED "verified"	  /* the packs as they were when the commit was last found */

/* Where git's files stand inside. */
#define GIT_INSIDE "/run/sbx/git"
#define GIT_INSIDE_OBJECTS GIT_INSIDE "/objects-%zu"

enum git_layout git_layout_of(const struct sandbox_spec *spec);

/* Whether the sandbox has a git directory of its own, and may write to it. */
bool git_is_private(const struct sandbox_spec *spec);

/* Whether the base is only a part of its repository's tree. */
bool git_base_is_partial(const struct sandbox_spec *spec);

/* The host path of @name in SANDBOX_GIT. NULL without memory. */
char *git_state_path(const struct sandbox_spec *spec, const char *name);

/* Where git finds the sandbox's own git directory. NULL without memory. */
char *git_own_dir_inside(const struct sandbox_spec *spec);

/* A fresh directory in SANDBOX_GIT that no command ever sees. */
struct staging {
	char *path;
};

int staging_open(const struct sandbox_spec *spec, struct staging *out, struct sbx_error *err);
/* Creates the file @name in it, with its parents. A descriptor or a negative errno. */
int staging_create(const struct staging *staging, const char *name);
/* The same with contents. 0 or a negative errno. */
int staging_write(const struct staging *staging, const char *name, const void *data, size_t size);
/* Removes it with all that it holds. */
void staging_clear(struct staging *staging);

/* Whether the sandbox has a SANDBOX_GIT. */
bool git_needs_state(const struct sandbox_spec *spec);
/* Makes that if need be. A private git directory starts as a copy of @source's (may be NULL). */
int sandbox_git_create(const struct sandbox_spec *spec, const struct sandbox_spec *source,
		       struct sbx_error *err);

/* Whether a directory is mounted over the workspace's own ".git". It looks at no disk. */
bool sandbox_git_covers_dot_git(const struct sandbox_spec *spec);
