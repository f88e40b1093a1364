/* Finding the files of an apply that could make the host run the sandbox's code. */
#pragma once

#include "fs/change/journal.h"

struct host_tool_rules;

struct safety_check {
	const struct journal *journal;
	int root_fd; /* negative if there is no host directory */
	const char *root_path;
	const char *hooks_path; /* core.hooksPath, absolute; or NULL */
	const struct reporter *reporter;
	struct host_tool_rules *rules; /* from host_tool_rules_new() */
};

/* NULL if memory runs out. */
struct host_tool_rules *host_tool_rules_new(void);
void host_tool_rules_free(struct host_tool_rules *rules);

/* Sets *@ret to the host tool that may run what @path says unasked, or to NULL. */
int safety_find_host_tool(const struct safety_check *check, const char *path, const char **ret);

/* -EPERM if the result would hold a new directory that git takes for a repository. */
int safety_refuse_new_repository(const struct safety_check *check, struct sbx_error *err);

/* Warns of paths that a host tool may run, and of symlinks that lead outside. */
int safety_warn(const struct safety_check *check, struct sbx_error *err);
