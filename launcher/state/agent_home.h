/*
 * An agent's files. They lie in the sandbox's own home, even if its commands have a lasting one.
 * Commands may run there meanwhile, so no path in it is trusted.
 */
#pragma once

#include "launcher/policy/agent_settings.h"
#include "launcher/state/sandbox.h"

/* In the sandbox's directory: which version of each of the user's files its home was given. */
#define SANDBOX_SETTINGS_RECORD "settings.json"

/*
 * Brings the home up to @settings, except where the sandbox has changed or removed a file. If the
 * home has just been copied from that of @origin, that is not NULL.
 */
int agent_home_update(const struct sbx_sandbox *sandbox, const struct sandbox_spec *origin,
		      const struct agent_settings *settings, struct sbx_error *err);

/*
 * The login lies in a directory that all sandboxes of the agent share. Each file of it is a symlink
 * in the home, so that they all see a token that one of them has renewed.
 */

/* That directory, which is listed as a lasting home. NULL without memory. */
char *agent_login_dir(const struct sandbox_spec *spec);
/* Returns 1 if there is a login in it. */
int agent_login_exists(const struct sandbox_spec *spec, struct sbx_error *err);

/*
 * Before a command: makes the symlinks. A file that the agent has put in place of one becomes the
 * shared one. Both functions do nothing for a sandbox that shares no login.
 */
int agent_login_link(const struct sandbox_spec *spec, struct sbx_error *err);
/* The same after a command, when a symlink that is gone means that the agent has logged out. */
void agent_login_collect(const struct sbx_sandbox *sandbox);
