/* SANDBOX_DESCRIPTION, the file that makes a directory a sandbox: reading and writing it. */
#pragma once

#include "launcher/state/sandbox.h"

/*
 * Opens the sandbox @id without asking the store. -ENOENT if it has no description, so is gone or
 * not whole; -EBADMSG if that is damaged; -EPROTONOSUPPORT if it is from a newer version.
 */
int sandbox_load(struct sbx *sbx, const char *id, struct sbx_sandbox **ret, struct sbx_error *err);
/* The same for one in the trash. */
int sandbox_load_trashed(struct sbx *sbx, const char *id, struct sbx_sandbox **ret,
			 struct sbx_error *err);

/* The text that sandbox_parse() reads. */
int sandbox_description_text(const struct sbx_sandbox *sandbox, char **ret, struct sbx_error *err);

/* Fills the new handle @sandbox from the text of a description, and fails as sandbox_load(). */
int sandbox_parse(struct sbx_sandbox *sandbox, const char *id, const char *text, size_t size,
		  struct sbx_error *err);

/* Whether the description in @dir_fd says that the sandbox has an owner, dead or alive. */
bool sandbox_names_owner(int dir_fd);

/* Writes it with @lifetime. The caller holds STATE_LOCK_SANDBOX. @flags: of write_file_at(). */
int sandbox_write_description(const struct sbx_sandbox *sandbox, const struct lifetime *lifetime,
			      unsigned flags, struct sbx_error *err);
