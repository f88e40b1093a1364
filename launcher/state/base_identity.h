/* Telling a sandbox's base from another directory that has since taken its path. */
#pragma once

#include "launcher/state/sandbox.h"

/* A number that stays the same while the directory at @path does. 0 if there is none. */
uint32_t directory_identity(const char *path);

/* Notes which directory the base is now. A sandbox without that note trusts the path. */
void base_identity_save(const struct sbx_sandbox *sandbox);
/* What was noted, or 0. */
uint32_t base_identity_load(const struct sbx_sandbox *sandbox);

/* When @path was made, or 0 if its disk cannot tell. Each system has a file for this. */
uint64_t birth_time_ns(const char *path);
