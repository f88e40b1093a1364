/* Taking the credentials out of one file of an agent's settings, by a rule of its profile. */
#pragma once

#include "common/json.h"

/*
 * Takes out of @settings what @rule does not keep, and the credentials. Adds the keys that lost one
 * to @removed. A key that is the path @workspace matches "${WORKSPACE}". 0 or -ENOMEM.
 */
int settings_filter(const json_t *rule, const char *workspace, json_t *settings,
		    struct strv *removed);
