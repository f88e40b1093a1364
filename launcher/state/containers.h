/* What a command in a container leaves in its sandbox's directory, and removing that. */
#pragma once

#include <stdbool.h>

/* In a sandbox's directory, each command in a container has a directory of this prefix. */
#define LAUNCH_DIR_PREFIX "launch-"
/* In that: the socket that init connects to, and {"argv", "env"} of what removes the container. */
#define LAUNCH_CONTROL "control"
#define LAUNCH_CLEAN_UP "clean-up.json"

/* Removes the launch directory @name. With @force, first the container that it stands for. */
void container_remove_launch(int sandbox_dir_fd, const char *name, bool force);
/* The same for each that a dead supervisor has left. */
void container_remove_leftovers(int sandbox_dir_fd);
