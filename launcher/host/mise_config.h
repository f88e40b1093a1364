/* The part of a mise configuration that chooses versions. The rest may hold secrets. */
#pragma once

#include "common/buffer.h"

/*
 * Appends to @out, as TOML, the tools, aliases and harmless settings of @text. It stops before the
 * first statement that it cannot read. 0 or -ENOMEM.
 */
int mise_config_filter(const char *text, struct buffer *out);
