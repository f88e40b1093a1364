/* Keeping the store's rows in step with the directories, and finding a sandbox by them. */
#pragma once

#include "launcher/state/sandbox.h"
#include "store/store.h"

/* The row for a sandbox with @lifetime that was last used no earlier than @used_ms. */
struct sandbox_row sandbox_row_of(const struct sbx_sandbox *sandbox,
				  const struct lifetime *lifetime, uint64_t used_ms);

/* The store's store_rebuild_fn, for a struct sbx. */
int sandbox_rows_rebuild(void *userdata, struct store_rows *out, struct sbx_error *err);

/* Gives the rows of every plugin, after adding one for each directory that has none. */
int sandbox_rows_all(struct sbx *sbx, struct store_rows *out, struct sbx_error *err);

/* Adds the ids of the handle's sandboxes that are called @name. Some may be half made. */
int sandbox_ids_named(struct sbx *sbx, const char *name, struct strv *out, struct sbx_error *err);

/* The id that @ref stands for: itself, else a name, else a prefix. It may be half made. */
int sandbox_id_resolve(struct sbx *sbx, const char *ref, char **ret_id, struct sbx_error *err);
