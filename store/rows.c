/* The rows of the two tables, and every statement on them. */
#include <string.h>

#include "common/buffer.h"
#include "store/database.h"

int store_rows_add_sandbox(struct store_rows *rows, const struct sandbox_row *row)
{
	_cleanup_free_ char *id = strdup(row->id);
	_cleanup_free_ char *name = row->name ? strdup(row->name) : NULL;
	if (!id || (row->name && !name) ||
	    array_grow(&rows->sandboxes, rows->sandbox_count, sizeof(*row)) < 0)
		return -ENOMEM;

	struct sandbox_row *copy = &rows->sandboxes[rows->sandbox_count++];
	*copy = *row;
	copy->id = TAKE_PTR(id);
	copy->name = TAKE_PTR(name);
	return 0;
}

int store_rows_add_job(struct store_rows *rows, const struct job_row *row)
{
	_cleanup_free_ char *id = strdup(row->id);
	_cleanup_free_ char *sandbox = strdup(row->sandbox);
	if (!id || !sandbox || array_grow(&rows->jobs, rows->job_count, sizeof(*row)) < 0)
		return -ENOMEM;

	struct job_row *copy = &rows->jobs[rows->job_count++];
	*copy = *row;
	copy->id = TAKE_PTR(id);
	copy->sandbox = TAKE_PTR(sandbox);
	return 0;
}

void store_rows_clear(struct store_rows *rows)
{
	for (size_t i = 0; i < rows->sandbox_count; i++) {
		free(rows->sandboxes[i].id);
		free(rows->sandboxes[i].name);
	}
	for (size_t i = 0; i < rows->job_count; i++) {
		free(rows->jobs[i].id);
		free(rows->jobs[i].sandbox);
	}
	free(rows->sandboxes);
	free(rows->jobs);
	*rows = (struct store_rows){ 0 };
}

/* The text stays SQLite's. Only damage can put a value of another type into a column. */
static int column_text(sqlite3_stmt *query, int column, char **ret)
{
	if (sqlite3_column_type(query, column) != SQLITE_TEXT)
		return SQLITE_CORRUPT;
	*ret = (char *)sqlite3_column_text(query, column);
	return *ret ? SQLITE_OK : SQLITE_NOMEM;
}

#define SELECT_SANDBOXES "SELECT id, name, owned, due_ms FROM sandboxes "

static int take_sandbox(sqlite3_stmt *query, struct store_rows *out)
{
	struct sandbox_row row = {
		.owned = sqlite3_column_int(query, 2),
		.due_ms = (uint64_t)sqlite3_column_int64(query, 3),
	};

	int code = column_text(query, 0, &row.id);
	if (code == SQLITE_OK && sqlite3_column_type(query, 1) != SQLITE_NULL)
		code = column_text(query, 1, &row.name);
	if (code != SQLITE_OK)
		return code;
	return store_rows_add_sandbox(out, &row) < 0 ? SQLITE_NOMEM : SQLITE_OK;
}

struct sql_statement sandbox_row_insertion(const struct sandbox_row *row)
{
	/* Not OR REPLACE: with recursive triggers, a default that may change, it drops the jobs. */
	return (struct sql_statement){
		.sql = "INSERT INTO sandboxes VALUES (?1, ?2, ?3, ?4) "
		       "ON CONFLICT (id) DO UPDATE SET name = ?2, owned = ?3, due_ms = ?4",
		.values = { TEXT(row->id), TEXT(row->name), NUMBER(row->owned),
			    NUMBER(row->due_ms) },
	};
}

int store_put_sandbox(struct store *store, const struct sandbox_row *row, struct sbx_error *err)
{
	const struct sql_statement statement = sandbox_row_insertion(row);

	return database_run(store, &statement, NULL, err);
}

int store_delete_sandbox(struct store *store, const char *id, struct sbx_error *err)
{
	const struct sql_statement statement = {
		.sql = "DELETE FROM sandboxes WHERE id = ?",
		.values = { TEXT(id) },
	};

	return database_run(store, &statement, NULL, err);
}

int store_match_sandboxes(struct store *store, const char *ref, struct store_rows *out,
			  struct sbx_error *err)
{
	const struct sql_statement statement = {
		.sql = SELECT_SANDBOXES "WHERE name = ?1 OR instr(id, ?1) = 1 ORDER BY id",
		.values = { TEXT(ref) },
		.take_row = take_sandbox,
	};

	return database_run(store, &statement, out, err);
}

int store_due_sandboxes(struct store *store, uint64_t now_ms, unsigned limit,
			struct store_rows *out, struct sbx_error *err)
{
	const struct sql_statement statement = {
		.sql = SELECT_SANDBOXES "WHERE due_ms <= ? ORDER BY owned, random() LIMIT ?",
		.values = { NUMBER(now_ms), NUMBER(limit) },
		.take_row = take_sandbox,
	};

	return database_run(store, &statement, out, err);
}

static int take_job(sqlite3_stmt *query, struct store_rows *out)
{
	struct job_row row = {
		.started_at_ms = (uint64_t)sqlite3_column_int64(query, 2),
		.expires_at_ms = (uint64_t)sqlite3_column_int64(query, 3),
	};

	int code = column_text(query, 0, &row.id);
	if (code == SQLITE_OK)
		code = column_text(query, 1, &row.sandbox);
	if (code != SQLITE_OK)
		return code;
	return store_rows_add_job(out, &row) < 0 ? SQLITE_NOMEM : SQLITE_OK;
}

struct sql_statement job_row_insertion(const struct job_row *row)
{
	return (struct sql_statement){
		.sql = "INSERT OR REPLACE INTO jobs VALUES (?, ?, ?, ?)",
		.values = { TEXT(row->id), TEXT(row->sandbox), NUMBER(row->started_at_ms),
			    NUMBER(row->expires_at_ms) },
	};
}

int store_put_job(struct store *store, const struct job_row *row, struct sbx_error *err)
{
	const struct sql_statement statement = job_row_insertion(row);

	return database_run(store, &statement, NULL, err);
}

int store_delete_job(struct store *store, const char *id, struct sbx_error *err)
{
	const struct sql_statement statement = {
		.sql = "DELETE FROM jobs WHERE id = ?",
		.values = { TEXT(id) },
	};

	return database_run(store, &statement, NULL, err);
}

int store_match_jobs(struct store *store, const struct job_filter *filter, struct store_rows *out,
		     struct sbx_error *err)
{
	const struct sql_statement statement = {
		.sql = "SELECT id, sandbox, started_at_ms, expires_at_ms FROM jobs "
		       "WHERE (?1 IS NULL OR instr(id, ?1) = 1) "
		       "AND (?2 IS NULL OR instr(sandbox, ?2) = 1) "
		       "AND (?3 = 0 OR expires_at_ms <= ?3 OR expires_at_ms = ?4) "
		       "ORDER BY started_at_ms, id",
		.values = { TEXT(filter->id_prefix), TEXT(filter->sandbox_prefix),
			    NUMBER(filter->running_or_expired_at_ms), NUMBER(STORE_NEVER) },
		.take_row = take_job,
	};

	return database_run(store, &statement, out, err);
}
