/*
 * The files of the traces by which keepers prefetch. Only sandboxes with the same policy, and so
 * the same base, share one: a command could otherwise signal through it to one that may do more.
 */
#pragma once

#include "launcher/state/sandbox.h"

/* Opens the sandbox's trace for reading and appending, creating it if need be. */
int traces_open(const struct sandbox_spec *spec);
/* Removes all but those that were last used. */
void traces_trim(int state_fd);
