/* What git needs inside a sandbox, and the commits that it makes there. */
#pragma once

#include "launcher/provider/mounts.h"
#include "launcher/sandbox/sandbox.h"

/* Makes SANDBOX_GIT for a new sandbox, if its policy needs one. */
int sandbox_git_create(const struct sandbox_spec *spec, struct sbx_error *err);
/* The same for a fork: a copy of the origin's, or with @clean a fresh one at the same commit. */
int sandbox_git_fork(const struct sandbox_spec *origin, const struct sandbox_spec *fork, bool clean,
		     struct sbx_error *err);

/* Adds the mounts and variables that git needs. It changes nothing, so `plan` calls it too. */
int sandbox_git_plan(const struct sandbox_spec *spec, const struct strv *masks,
		     struct mount_list *mounts, struct strv *env, struct sbx_error *err);
/* Called before each command and its sandbox_git_plan(), for what is built on first use. */
int sandbox_git_prepare(const struct sandbox_spec *spec, struct sbx_error *err);

/* Whether a directory is mounted over the workspace's own ".git". It looks at no disk. */
bool sandbox_git_covers_dot_git(const struct sandbox_spec *spec);

/* 1 if the sandbox holds commits that were not fetched, 0 if not. */
int sandbox_git_has_commits(struct sbx_sandbox *sandbox, struct sbx_error *err);
