/* A sandbox's tree, opened with all that decides which of its paths a verb is about. */
#pragma once

#include "fs/change/changes.h"
#include "launcher/api/workspace/halt.h"
#include "launcher/state/sandbox.h"

/* It points into itself, so it cannot be moved. */
struct view {
	struct tree *tree;
	struct selection selection;

	const struct sandbox_spec *spec;
	struct pathspec *pathspec;
	struct strv exclude_files;
	struct ignore_context ignore;
	struct exclusive exclusive;
};

/* clang-format off */
#define VIEW_INIT { .tree = NULL }
/* clang-format on */

/* Both take enum sbx_change_flags. @out needs view_clear() even after a failure. */

/* For writing. It stops the keeper, or refuses in the name of @verb while a command runs. */
int view_open_exclusive(struct sbx_sandbox *sandbox, const char *verb, const char *const *pathspecs,
			unsigned flags, struct view *out, struct sbx_error *err);
void view_clear(struct view *view);

#define _cleanup_view_ _cleanup_(view_clear)

/* For reading, at any time: opens @view, and collects its changes. */
int view_changes(const struct sandbox_spec *spec, const char *const *pathspecs, unsigned flags,
		 struct view *view, struct changes *out, struct sbx_error *err);
