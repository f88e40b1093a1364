/* What makes a command's root look like an ordinary machine. Failures set mounts->failed. */
#pragma once

#include "launcher/plan/launch.h"
#include "launcher/plan/provider/show.h"

/* Call it once the home, the system directories and the policy's paths are in the list. */
int show_machine(struct mount_planner *planner, struct launch *launch, struct sbx_error *err);

/* Of that, what needs no root of the command's own: toolchains, their managers, and terminfo. */
void show_tools(struct mount_planner *planner, struct strv *env);

/* Its parts. @home_names lists the real home, so that what is not there costs no system call. */

/* Adds the caller's PATH, with the packages that its programs belong to. */
void show_toolchains(struct mount_planner *planner, const struct strv *home_names);
void show_version_managers(struct mount_planner *planner, const struct strv *home_names,
			   struct strv *env);
/* Lets ssh read the files that the system's ssh_config includes. */
void show_ssh_includes(struct mount_planner *planner);
/* -ENODEV if the host has none. */
int show_gpu(struct mount_planner *planner, struct strv *env, struct sbx_error *err);

/* An agent's directories are the sandbox's own, even in a home that is not. */
void reserve_agent_directories(struct mount_planner *planner);
void show_agent(struct mount_planner *planner, bool home_is_own, struct strv *env);

/* What those share. */

/* Shows the absolute @path read-only. False if it is missing, masked, or shared like ~/.config. */
bool show_tool_directory(struct mount_planner *planner, const char *path);
/* The same for a path from the home. */
bool show_in_home(struct mount_planner *planner, const struct strv *home_names, const char *path);
/* Adds the paths that match the shell's @pattern to @out. */
void list_matches(struct mount_planner *planner, const char *pattern, struct strv *out);
/* Copies those of the caller's variables that are set. @names ends with NULL. */
void pass_variables(const char *const *names, struct strv *env);
