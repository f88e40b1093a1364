/*
 * The index of a state directory: which sandboxes and jobs there are, by what names, and when a
 * sweep should look at them. The directories are authoritative, so a database that is missing or
 * damaged is built again from them, within whichever call finds it so. Threads may share a store.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

#define STORE_FILE "sbx.db"
/* A time that never comes. */
#define STORE_NEVER ((uint64_t)INT64_MAX)

struct sandbox_row {
	char *id;
	char *name;	 /* NULL if it has none */
	bool owned;	 /* it is due only if its owner has died */
	uint64_t due_ms; /* no sweep would remove it earlier */
};

struct job_row {
	char *id;
	char *sandbox;
	uint64_t started_at_ms;
	uint64_t expires_at_ms; /* STORE_NEVER until it has been seen to end */
};

/* Starts zeroed. */
struct store_rows {
	struct sandbox_row *sandboxes;
	size_t sandbox_count;
	struct job_row *jobs;
	size_t job_count;
};

/* These add a copy of @row. 0 or -ENOMEM. */
int store_rows_add_sandbox(struct store_rows *rows, const struct sandbox_row *row);
int store_rows_add_job(struct store_rows *rows, const struct job_row *row);
void store_rows_clear(struct store_rows *rows);

#define _cleanup_rows_ _cleanup_(store_rows_clear)

struct store;

/* Gives the rows that a new database starts with. It must not call the store. */
typedef int store_rebuild_fn(void *userdata, struct store_rows *out, struct sbx_error *err);

/* Writes nothing. A database from a newer version is -EPROTONOSUPPORT, here and in every call. */
int store_open(const char *state_dir, store_rebuild_fn *rebuild, void *userdata, struct store **ret,
	       struct sbx_error *err);
void store_close(struct store *store);
DEFINE_CLEANUP(struct store *, store_close)

/* Adds the row, or replaces the one with its id. */
int store_put_sandbox(struct store *store, const struct sandbox_row *row, struct sbx_error *err);
/* The rows of its jobs go with it. A missing row is no failure. */
int store_delete_sandbox(struct store *store, const char *id, struct sbx_error *err);

/* Each query fills the empty @out. */

/* The sandboxes whose name is @ref or whose id starts with it, in the order of their ids. */
int store_match_sandboxes(struct store *store, const char *ref, struct store_rows *out,
			  struct sbx_error *err);
/* At most @limit that are due at @now_ms: those with no owner first, then any of the others. */
int store_due_sandboxes(struct store *store, uint64_t now_ms, unsigned limit,
			struct store_rows *out, struct sbx_error *err);

int store_put_job(struct store *store, const struct job_row *row, struct sbx_error *err);
int store_delete_job(struct store *store, const char *id, struct sbx_error *err);

/* A zeroed filter lets every job through. */
struct job_filter {
	const char *id_prefix;
	const char *sandbox_prefix;
	uint64_t running_or_expired_at_ms; /* only jobs that were not seen to end, or have expired
					      by then */
};

/* Oldest first. */
int store_match_jobs(struct store *store, const struct job_filter *filter, struct store_rows *out,
		     struct sbx_error *err);
