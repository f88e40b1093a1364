/* Opening a sandbox's workspace without a mount, with the paths that a verb has selected. */
#pragma once

#include "fs/change/changes.h"
#include "launcher/api/workspace/exclusive.h"
#include "launcher/state/sandbox.h"

/* It points into itself, so it cannot be moved. */
struct workspace_access {
	struct tree *tree;
	struct change_selection selection;
	struct changes changes; /* empty until they are collected */

	const struct sandbox_spec *spec;
	struct ignore_context ignore;
	struct exclusive exclusive;
};

/* These take sbx_change_flags, and fill a zeroed @out, which needs clearing even on failure. */

/* Opens it for reading, which works at any time, and collects the changes. */
int workspace_read_changes(const struct sandbox_spec *spec, const char *const *pathspecs,
			   unsigned flags, struct workspace_access *out, struct sbx_error *err);

/* One more flag for that: it reads nothing from the base or its repository. */
#define READ_WITHOUT_BASE (1U << 31)

/* With SBX_CHANGE_IGNORED, for either: still find out which changes are ignored output. */
#define MARK_IGNORED (1U << 30)

/* Opens it for writing. Stops the keeper, or refuses in the name of @verb if a command runs. */
int workspace_open_exclusive(struct sbx_sandbox *sandbox, const char *verb,
			     const char *const *pathspecs, unsigned flags,
			     struct workspace_access *out, struct sbx_error *err);

void workspace_access_clear(struct workspace_access *workspace);

#define _cleanup_workspace_ _cleanup_(workspace_access_clear)
