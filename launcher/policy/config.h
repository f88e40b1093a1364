/* The owner's config file. All of it is checked when it is read, used or not. */
#pragma once

#include "common/json.h"

struct policy;

struct config {
	char *path;   /* absolute */
	json_t *root; /* an object, empty if there is no file */
};

/* $XDG_CONFIG_HOME/sbx/config.json, else ~/.config/sbx/config.json. */
int config_default_path(char **ret, struct sbx_error *err);

/* Fills the zeroed @out from @path; for NULL from the default one, which need not exist. */
int config_load(const char *path, struct config *out, struct sbx_error *err);
/* The same for a policy's config, as it is now. One that is gone grants nothing. */
int config_of_policy(const struct policy *policy, struct config *out, struct sbx_error *err);
/* A pipe cannot be read again, so what it grants the plugin is stored with @policy. */
int config_keep_piped_grants(const struct config *config, struct policy *policy,
			     struct sbx_error *err);
void config_clear(struct config *config);

#define _cleanup_config_ _cleanup_(config_clear)

/* shell.job_retention_secs of the config at @path, or for NULL of the default one. */
int config_job_retention_ms(const char *path, uint64_t *ret_ms, struct sbx_error *err);

struct trash_limits {
	uint64_t keep_ms;
	uint64_t size_bytes;
};

/* The "trash" of the config at @path; if that is NULL or has none, of the default config. */
int config_trash_limits(const char *path, struct trash_limits *ret, struct sbx_error *err);
