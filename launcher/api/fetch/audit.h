/* Checking a sandbox's commits against the rules of its workspace. */
#pragma once

#include "launcher/api/fetch/quarantine.h"

/* -EPERM if one of @commits, an id a line, touches a path that the sandbox may not change. */
int audit_commits(const struct quarantine *quarantine, const struct buffer *commits,
		  struct sbx_error *err);
