/* What the config lets one plugin ask for. */
#pragma once

#include "launcher/policy/config.h"
#include "launcher/policy/policy.h"

/* One entry of a plugin's `secrets`. The strings are the JSON's own. */
struct secret_grant {
	const char *source; /* the caller's variable that holds the value */
	const char *url;    /* https */
	const char *header;
	const char *prefix;
	const char *url_env; /* the sandbox's variable for the local URL */
};

/* Checks the shape of a `grants` object. */
int grants_check_form(const json_t *grants, struct sbx_error *err);

/* -EPERM unless @config grants each reference, host and secret of @policy that needs it. */
int grants_check(const struct config *config, const struct policy *policy, struct sbx_error *err);

/* -EPERM if @plugin has no secret @name. */
int grants_find_secret(const struct config *config, const char *plugin, const char *name,
		       struct secret_grant *ret, struct sbx_error *err);

/* For each secret of @policy, adds its name inside, and the caller's variable that holds it. */
int secret_variables(const struct config *config, const struct policy *policy, struct strv *names,
		     struct strv *sources, struct sbx_error *err);
