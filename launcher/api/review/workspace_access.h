/* Opening a sandbox's workspace without a mount, with the paths that a verb has selected. */
#pragma once

#include "fs/change/changes.h"
#include "launcher/api/workspace/writer.h"
#include "launcher/state/sandbox.h"

/* It points into itself, so it cannot be moved. */
struct workspace_access {
	struct tree *tree; /* to read from; it may be the writer's own */
	struct change_selection selection;
	struct changes changes; /* empty until they are collected */

	const struct sandbox_spec *spec;
	struct ignore_context ignore;
	struct workspace_writer writer;
};

/* These take sbx_change_flags, and fill a zeroed @out, which needs clearing even on failure. */

/* Opens it for reading, which works at any time, and collects the changes. */
int workspace_read_changes(const struct sandbox_spec *spec, const char *const *pathspecs,
			   unsigned flags, struct workspace_access *out, struct sbx_error *err);

/* One more flag for that: it reads nothing from the base or its repository. */
#define READ_WITHOUT_BASE (1U << 31)

/* With SBX_CHANGE_IGNORED, for either: still find out which changes are ignored output. */
#define MARK_IGNORED (1U << 30)

/* Either may be SBX_NO_CHECKPOINT: @since for the originals, and @until for the present. */
struct checkpoint_range {
	int64_t since, until;
};

/* As workspace_read_changes(), for the changes within @range. */
int workspace_read_between(const struct sandbox_spec *spec, struct checkpoint_range range,
			   const char *const *pathspecs, unsigned flags,
			   struct workspace_access *out, struct sbx_error *err);

/* The same for the changes from the files of @other, which must have the same base. */
int workspace_read_against(const struct sandbox_spec *spec, int64_t until,
			   const struct sandbox_spec *other, const char *const *pathspecs,
			   unsigned flags, struct workspace_access *out, struct sbx_error *err);

/* Opens the writer, and nothing to read yet. */
int workspace_open_writer(struct sbx_sandbox *sandbox, const char *const *pathspecs, unsigned flags,
			  struct workspace_access *out, struct sbx_error *err);
/* Then opens the tree: at @checkpoint, or else at this instant, which no command can alter. */
int workspace_open_instant(struct workspace_access *workspace, int64_t checkpoint,
			   struct sbx_error *err);

/* The collected changes, as a verb returns them. */
int workspace_list_changes(const struct workspace_access *workspace, struct sbx_changes **ret,
			   struct sbx_error *err);

void workspace_access_clear(struct workspace_access *workspace);

#define _cleanup_workspace_ _cleanup_(workspace_access_clear)

/* Names the large files that @checkpoint left out: *@ret is NULL if there is none. */
int checkpoint_name_left_out(const struct sandbox_spec *spec, int64_t checkpoint, char **ret,
			     struct sbx_error *err);
/* Gives a notice with those names, to explain why a verb may fail on one of them. */
int checkpoint_warn_left_out(const struct sbx_sandbox *sandbox, int64_t checkpoint,
			     struct sbx_error *err);
