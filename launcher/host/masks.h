/* What no sandbox sees, wherever it shows: credentials, histories, and sbx's own state. */
#pragma once

#include "fs/tree/rules.h"
#include "launcher/host/path.h"

/*
 * Adds every masked host path to @out, most of them whether or not they exist, and where a symlink
 * at or in one leads. Each is absolute with its parents' symlinks resolved. A last component that
 * ends in "*" stands for every name with that prefix; no other character is special. masks_cover()
 * reads them.
 */
int masks_collect(const char *state_dir, struct strv *out, struct sbx_error *err);

/* Refuses a @base (may be NULL) at or below one of @masks. */
int masks_check_base(const struct strv *masks, const char *base, struct sbx_error *err);

/* Adds the settings of the toolchain at @prefix, which may hold a token. Sets @out->failed. */
void masks_add_installation(const char *prefix, struct strv *out);
/* Adds the files in @directory that are secrets by their names; in a checkout, deeper ones too. */
void masks_add_beside_programs(const char *directory, struct strv *out);

/* Whether masks_collect() reads the variable of NAME=VALUE, which a helper then needs too. */
bool masks_depend_on(const char *assignment);
