/*
 * How a verb changes a workspace, whether or not commands are running in it. The upper layer has
 * one writer. If a keeper runs, the verb sends it edits (fs/change/edits.h). Otherwise the verb is
 * the writer and makes the same edits itself, and a command that starts meanwhile waits.
 */
#pragma once

#include "fs/change/edits.h"
#include "launcher/ipc/keeper.h"

/* Starts zeroed. */
struct workspace_writer {
	struct sbx_sandbox *sandbox; /* NULL until it is open */
	int locks;
	struct tree *tree;	 /* writable; NULL if the keeper is the writer */
	struct keeper_link link; /* to that keeper */
	int64_t instant;	 /* to be released, or SBX_NO_CHECKPOINT */
	int files_fd;		 /* from writer_make_files(), or -1 */
};

/* Waits until no other verb has one open. @out needs writer_close() even after a failure. */
int writer_open(struct sbx_sandbox *sandbox, struct workspace_writer *out, struct sbx_error *err);
void writer_close(struct workspace_writer *writer);

/* Takes @edit, which is NULL after a failed allocation. @ret_answer may be NULL. */
int writer_edit(struct workspace_writer *writer, json_t *edit, json_t **ret_answer,
		struct sbx_error *err);

/* Makes an empty directory for the files of the next edits. The descriptor stays the writer's. */
int writer_make_files(struct workspace_writer *writer, struct sbx_error *err);

/* Has workspace_update() run for the saved @journal. */
int writer_update(struct workspace_writer *writer, const struct journal *journal,
		  enum host_outcome outcome, struct sbx_error *err);

/* Has the keeper keep the present state, as writer->instant, until the writer is closed. */
int writer_keep_instant(struct workspace_writer *writer, struct sbx_error *err);

/* True as well if that cannot be told. */
bool sandbox_has_running_command(const struct sbx_sandbox *sandbox);
