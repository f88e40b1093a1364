/* A repository's config as a sandbox may read it. */
#pragma once

#include <stddef.h>

#include "common/buffer.h"

/*
 * Appends the config @text to @out without its comments and credentials: passwords and tokens in
 * URLs, extra HTTP headers, credential helpers, and keys named like a secret. 0 or -ENOMEM.
 */
int git_config_sanitize(const char *text, size_t size, struct buffer *out);
