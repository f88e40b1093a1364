/* Profiles: those that are shipped, from the files in profiles/, and those of the config. */
#pragma once

#include "launcher/policy/config.h"

struct source;

/*
 * Adds the settings of the profile @name to @out. The config's replaces a shipped one. A shipped
 * one adds its rules for registries_follow() to the list *@registries, which it makes if need be.
 */
int profile_load(const struct config *config, const char *name, struct source *out,
		 json_t **registries, struct sbx_error *err);

/*
 * The name of the shipped profile that allows @host, which is HOST:PORT, or HOST for any port.
 * The caller frees it. NULL if there is none, or no memory.
 */
char *profile_with_host(const char *host);
