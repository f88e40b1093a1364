/* The certificate authorities that the user's own settings of git, npm, pip and cargo name. */
#pragma once

#include "common/strv.h"

/*
 * Adds to @out, as VARIABLE=PATH, the variable that says to a tool what its setting says. A file
 * that cannot be read or parsed names nothing. Sets @out->failed without memory.
 */
void authority_settings_read(struct strv *out);
