/* Hints for a failed command: which `--read` gives it a path that the host has and it lacks. */
#pragma once

#include "launcher/plan/launch.h"

struct missing_paths;

/* Takes the mounts and the argv of a @launch that has started. NULL without memory. */
struct missing_paths *missing_paths_new(struct launch *launch);
void missing_paths_free(struct missing_paths *search);

/* Appends lines to the array @hints. They are advice, so a failure only leaves some out. */
void missing_paths_add_hints(const struct missing_paths *search, json_t *hints);
