/* What is left of the caller's environment, for a command and for our own helper programs. */
#pragma once

#include <sys/types.h>

#include "common/error.h"
#include "common/strv.h"

/* The few variables that every command gets from its caller. USER and PATH are always set. */
int environment_for_command(struct strv *env, struct sbx_error *err);

/* Enough to find the caller's home and programs, and what is masked. No secret. */
int environment_for_helper(struct strv *env, struct sbx_error *err);

/* The same, and what a container engine needs to find its daemon and its settings. */
int environment_for_engine(struct strv *env, struct sbx_error *err);

/* What an engine needs besides to reach a registry: proxies, certificates and logins. */
int environment_for_pull(struct strv *env, struct sbx_error *err);

/*
 * Starts the helper program @name with its environment, in a new session. @argument may be NULL,
 * and so may @ret_pid, as for spawn_program().
 */
int helper_spawn(const char *name, const char *argument, const int *fds, size_t fd_count,
		 pid_t *ret_pid, struct sbx_error *err);
