/*
 * Whether the commands of a sandbox share one pid namespace, its process table. They do only where
 * the kernel can keep them out of each other's memory and files in /proc, and can list a process's
 * children. Otherwise each has a table of its own. launcher/helpers/init/table_linux.c has the
 * rest.
 */
#pragma once

#include <stdbool.h>

struct policy;

/* In the sandbox's directory: where the pid 1 of its table listens. */
#define TABLE_SOCKET "table.sock"

/* What bwrap is started with, to join that table. init inherits them. */
enum {
	RUNNER_FD_PID_NS = 5,
	RUNNER_FD_USER_NS, /* only if table_has_own_users() */
};

bool sandbox_shares_table(const struct policy *policy);
/* Whether the table belongs to a user namespace that was made with it. */
bool table_has_own_users(const struct policy *policy);
