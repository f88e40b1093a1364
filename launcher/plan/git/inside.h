/* The parts of sandbox_git_plan() and sandbox_git_prepare(). */
#pragma once

#include "launcher/host/git/settings.h"
#include "launcher/plan/mounts.h"
#include "launcher/state/git_layout.h"

/* preferences.c */

/* Gives git inside those of the user's settings that are mere preferences, and no others. */
int preferences_plan(const struct repository *repository, struct mount_list *mounts,
		     struct strv *env, struct sbx_error *err);
/* Writes those among @settings to @out, less any credentials in them. 0 or -ENOMEM. */
int preferences_write(const struct settings *settings, struct buffer *out);

/* real_dir.c */

/* Mounts what git needs of the real git directory, as far as it lies outside the workspace. */
int real_dir_plan(const struct sandbox_spec *spec, struct mount_list *mounts,
		  struct sbx_error *err);
/* Mounts the git directories of the work tree's submodules at their own paths. 0 or -errno. */
int real_dir_plan_modules(const struct repository *repository, struct mount_list *mounts);

/* own_dir.c */

/* Fills GIT_OWN_DIR if it is empty. */
int own_dir_build(const struct sandbox_spec *spec, struct sbx_error *err);
int own_dir_plan(const struct sandbox_spec *spec, struct mount_list *mounts, struct sbx_error *err);

/* index.c */

/* Makes "index" in @staging, with what the sandbox cannot see marked skip-worktree. */
int index_build(const struct sandbox_spec *spec, const struct staging *staging,
		struct sbx_error *err);
/* Makes GIT_PARTIAL_INDEX anew if the real index has changed. */
int index_refresh_partial(const struct sandbox_spec *spec, struct sbx_error *err);
