/* Opening a sandbox's workspace: the only code that turns a spec into a base, rules and a tree. */
#pragma once

#include <stdbool.h>

#include "launcher/state/sandbox.h"

struct tree;

/* A writer must hold SANDBOX_LOCK_WRITER. A reader sees the changes made so far, at any time. */
int sandbox_open_tree(const struct sandbox_spec *spec, bool writable, struct tree **ret,
		      struct sbx_error *err);

/* For writing, by the keeper. @masks holds at least the host's masks that are in the base. */
int sandbox_open_tree_to_serve(const struct sandbox_spec *spec, const struct strv *masks,
			       struct tree **ret, struct sbx_error *err);

/* For reading, as it was at @checkpoint; if that is negative, as it is now. */
int sandbox_open_tree_at(const struct sandbox_spec *spec, int64_t checkpoint, struct tree **ret,
			 struct sbx_error *err);

/* For reading, over an empty base: what is left of a workspace whose revision git has pruned. */
int sandbox_open_tree_without_base(const struct sandbox_spec *spec, struct tree **ret,
				   struct sbx_error *err);

/* For writing: the copy of its upper layer at @upper_path, under @spec's own base and rules. */
int sandbox_open_tree_copy(const struct sandbox_spec *spec, const char *upper_path,
			   struct tree **ret, struct sbx_error *err);
