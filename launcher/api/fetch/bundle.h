/* Getting objects out of a sandbox: git makes a bundle inside, where its config can do no harm. */
#pragma once

#include "launcher/state/sandbox.h"

/*
 * Writes to @pack_fd the thin pack of a bundle of the ref @name, less what the lines "^ID" of
 * @exclusions reach. Nothing about those bytes has been checked.
 */
int bundle_receive(struct sbx_sandbox *sandbox, const char *name, const struct buffer *exclusions,
		   int pack_fd, struct sbx_error *err);
