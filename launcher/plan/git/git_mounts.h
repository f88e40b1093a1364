/* The mounts and variables that git needs inside a sandbox. */
#pragma once

#include "launcher/host/git/settings.h"
#include "launcher/plan/mounts.h"
#include "launcher/state/git_layout.h"

/* Adds all of them. Fails if the repository keeps its files below one of @masks. */
int plan_git(const struct sandbox_spec *spec, const struct strv *masks, struct mount_list *mounts,
	     struct strv *env, struct sbx_error *err);

/* Returns 1 if commands see the host's git directory, 0 if not. */
int git_shows_real_dir(const struct sandbox_spec *spec, struct sbx_error *err);
/* Whether the sandbox's own git directory needs a "modules" for the base's submodules. */
bool git_has_submodules(const struct sandbox_spec *spec);

/* shown_index.c: each of these three can also return -ENOMEM. */

/* In a git hook: 1 with the name, in the git directory, of the index being committed. Else 0. */
int git_pending_index(const struct repository *repository, char **ret_name);
/* 1 with the host path of the copy that the command finds in place of the real index. Else 0. */
int git_index_copy_path(const struct sandbox_spec *spec, char **ret_path);
/* For a provider that cannot mount such a copy: names the index being committed in @env. */
int git_pass_pending_index(const struct sandbox_spec *spec, struct strv *env);

/* Gives git inside those of the user's settings that are mere preferences, and no others. */
int preferences_plan(const struct repository *repository, struct mount_list *mounts,
		     struct strv *env, struct sbx_error *err);
/* Writes the preferences among @settings to @out, less any credentials in them. 0 or -ENOMEM. */
int preferences_write(const struct settings *settings, struct buffer *out);

/* Mounts what git needs of the real git directory, as far as it lies outside the workspace. */
int real_dir_plan(const struct sandbox_spec *spec, struct mount_list *mounts,
		  struct sbx_error *err);
/* Mounts the git directories of the work tree's submodules at their own paths. 0 or -errno. */
int real_dir_plan_modules(const struct repository *repository, struct mount_list *mounts);
