/* Adding a profile's own values to an agent's settings, with ${VARIABLES} expanded. */
#pragma once

#include "common/json.h"

/*
 * Merges the object @more into @settings, where it replaces a value only if it @overrides. Its keys
 * and strings are expanded with @variables. 0 or -ENOMEM.
 */
int settings_merge(json_t *settings, const json_t *more, bool overrides,
		   const struct strv *variables);

/*
 * @text with each ${NAME} of @variables, which are NAME=VALUE, replaced by its value, and each
 * ${NAME:N} by the last N bytes of that. Others stay. NULL without memory.
 */
char *settings_expand(const char *text, const struct strv *variables);
