/*
 * The note of a sandbox's command, for `list`. A command that is still running keeps the note, so
 * that a quick `exec` beside an agent does not hide the agent. It only informs, so nothing fails
 * for its sake.
 */
#pragma once

#include "common/json.h"

/* Returns a descriptor that holds the note, or a negative errno. */
int last_command_begin(int sandbox_dir_fd, const struct strv *argv);
/* Adds how the command ended, from its @outcome, and closes @fd, which may be negative. */
void last_command_end(int fd, const struct strv *argv, const json_t *outcome);

/* {"command", "exit_code", "signal"}, with null for what is unknown. NULL if memory runs out. */
json_t *last_command_describe(int sandbox_dir_fd);
