/* Profiles: those that are shipped, from the files in profiles/, and those of the config. */
#pragma once

#include "launcher/policy/config.h"

struct source;

enum {
	PROFILE_DEPTH_LIMIT = 8, /* of profiles that name others */
};

/* What profiles hold besides options. Starts zeroed. */
struct profile_extras {
	json_t *registries; /* the shipped ones' rules for registries_follow(), or NULL */
	json_t *agent;	    /* or NULL */
	char *agent_name;   /* of the profile that has it */
};

void profile_extras_clear(struct profile_extras *extras);

/* Adds the profile @name to @out and @extras. The config's replaces a shipped one. */
int profile_load(const struct config *config, const char *name, struct source *out,
		 struct profile_extras *extras, struct sbx_error *err);

/* As sbx_profiles(). */
int profiles_list(const struct config *config, json_t **ret, struct sbx_error *err);

/*
 * The name of the shipped profile that allows @host, which is HOST:PORT, or HOST for any port.
 * The caller frees it. NULL if there is none, or no memory.
 */
char *profile_with_host(const char *host);
