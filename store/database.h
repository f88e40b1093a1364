/* Inside the store: running one statement, on a database that is built or repaired if need be. */
#pragma once

#include <sqlite3.h>

#include "store/store.h"

enum {
	STATEMENT_MAX_VALUES = 4,
};

/* Text if @text is set, else a number if @is_number, else NULL. */
struct sql_value {
	const char *text;
	uint64_t number;
	bool is_number;
};

/* clang-format off */
#define TEXT(string) { .text = (string) }
#define NUMBER(integer) { .number = (integer), .is_number = true }
/* clang-format on */

struct sql_statement {
	const char *sql;
	struct sql_value values[STATEMENT_MAX_VALUES];
	/* Adds the current row of a query to @out, and returns an SQLite code. */
	int (*take_row)(sqlite3_stmt *query, struct store_rows *out);
};

/* @out is NULL for a statement that gives no rows. */
int database_run(struct store *store, const struct sql_statement *statement, struct store_rows *out,
		 struct sbx_error *err);

/* The statements that add a row. They point into @row. */
struct sql_statement sandbox_row_insertion(const struct sandbox_row *row);
struct sql_statement job_row_insertion(const struct job_row *row);
