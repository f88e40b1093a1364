/* Making one file of an agent's settings fit for a sandbox, by a rule of the agent's profile. */
#pragma once

#include "common/json.h"

/*
 * Takes out of @settings what @rule does not keep, and the credentials. Adds the keys that lost one
 * to @removed. A key that is the path @workspace matches "${WORKSPACE}". 0 or -ENOMEM.
 */
int settings_filter(const json_t *rule, const char *workspace, json_t *settings,
		    struct strv *removed);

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
