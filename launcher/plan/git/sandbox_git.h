/* What git needs inside a sandbox, and the commits that it makes there. */
#pragma once

#include "launcher/plan/mounts.h"
#include "launcher/state/sandbox.h"

/* Adds the mounts and variables that git needs. It changes nothing, so `plan` calls it too. */
int sandbox_git_plan(const struct sandbox_spec *spec, const struct strv *masks,
		     struct mount_list *mounts, struct strv *env, struct sbx_error *err);
/* Called before each command and its sandbox_git_plan(), for what is built on first use. */
int sandbox_git_prepare(const struct sandbox_spec *spec, struct sbx_error *err);
