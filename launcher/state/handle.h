/* A sandbox's handle, and the description in its directory that a handle is made from. */
#pragma once

#include "launcher/state/sandbox.h"

#define _cleanup_sandbox_ _cleanup_(sandbox_freep)

/* A handle with nothing in it. NULL if memory runs out. */
struct sbx_sandbox *sandbox_new(struct sbx *sbx);

/*
 * Opens the sandbox @id without asking the store. -ENOENT if it has no description, so is gone or
 * not whole; -EBADMSG if that is damaged; -EPROTONOSUPPORT if it is from a newer version.
 */
int sandbox_load(struct sbx *sbx, const char *id, struct sbx_sandbox **ret, struct sbx_error *err);

/* Fills the new handle @sandbox from the text of a description, and fails as sandbox_load(). */
int sandbox_parse(struct sbx_sandbox *sandbox, const char *id, const char *text, size_t size,
		  struct sbx_error *err);

/* Writes the description, with @lifetime. The caller holds GUARD_SANDBOX. @flags: of file.h. */
int sandbox_describe(const struct sbx_sandbox *sandbox, const struct lifetime *lifetime,
		     unsigned flags, struct sbx_error *err);

/* Lets go of what keeps the keeper up, and with @disown of the owner's lock. */
void sandbox_release(struct sbx_sandbox *sandbox, bool disown);
