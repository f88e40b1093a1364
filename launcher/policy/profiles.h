/* Named policies: the config's, and those that ship with sbx. */
#pragma once

#include "launcher/policy/config.h"
#include "launcher/policy/source.h"

/* Adds the settings of the profile @name to @out. The config's replaces a shipped one. */
int profile_load(const struct config *config, const char *name, struct source *out,
		 struct sbx_error *err);
