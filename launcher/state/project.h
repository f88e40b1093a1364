/* Which sandboxes belong to the project that a person is standing in. */
#pragma once

#include "launcher/state/sandbox.h"

/* In place of an id: the newest sandbox of this project. */
#define NEWEST_REF "@"

/* The directory that the handle has selected, or else the current one. */
int project_directory(const struct sbx *sbx, char **ret, struct sbx_error *err);

/*
 * Whether @directory is in the project @base: at or below it, but not in another repository that
 * lies inside it. @base is NULL for a sandbox that has none.
 */
bool project_holds(const char *base, const char *directory);

/* Whether the handle's lists cover @sandbox. */
bool project_selects(const struct sbx_sandbox *sandbox);
