/* Keeping the store's rows in step with the directories, and finding a sandbox by them. */
#pragma once

#include "launcher/state/sandbox.h"
#include "store/store.h"

/* The row for a sandbox with @lifetime that was last used no earlier than @used_ms. */
struct sandbox_row catalog_row(const struct sbx_sandbox *sandbox, const struct lifetime *lifetime,
			       uint64_t used_ms);

/* The store's store_recover_fn, for a struct sbx. */
int catalog_recover(void *userdata, struct store_rows *out, struct sbx_error *err);

/* Adopts each directory that has no row, and gives the rows of every plugin. */
int catalog_all(struct sbx *sbx, struct store_rows *out, struct sbx_error *err);

/* Adds the ids of the handle's sandboxes that are called @name. They need not be whole. */
int catalog_named(struct sbx *sbx, const char *name, struct strv *out, struct sbx_error *err);

/* The id that @ref stands for: itself, else a name, else a prefix. It need not be whole. */
int catalog_resolve(struct sbx *sbx, const char *ref, char **ret_id, struct sbx_error *err);
