/* What a sandbox has in place of a secret's value. */
#pragma once

#include "launcher/state/sandbox.h"

/* A placeholder is this, then a token. */
#define SECRET_PLACEHOLDER "sbx-placeholder-"

enum {
	SECRET_TOKEN_SIZE = 32,
};

/*
 * The placeholder of the secret @name that names a host. It is the same for all sandboxes with one
 * lasting home, and for all of a plugin's that have none, since a fork copies its origin's home.
 */
int secret_placeholder(const struct sandbox_spec *spec, const char *name, char **ret,
		       struct sbx_error *err);
