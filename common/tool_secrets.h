/* Taking the credentials out of a tool's settings. */
#pragma once

#include "common/buffer.h"

/*
 * Appends @text, the settings in the file at @path, to @out without their credentials, even those
 * in comments. A reference to a variable is no credential. 0 or -ENOMEM.
 */
int tool_secrets_strip(const char *path, const char *text, size_t size, struct buffer *out);

/* Whether that would take anything out. Also true without memory. */
bool tool_secrets_found(const char *path, const char *text, size_t size);
