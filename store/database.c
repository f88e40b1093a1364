/*
 * The schema, and the connection to SQLite.
 *
 * Every run of sbx adds a row and removes it, so a write must be cheap. Nothing is synced: the
 * rollback journal covers a killed process, and what a power cut damages is built again from the
 * directories. The journal is kept between transactions, which spares creating a file for each. A
 * write-ahead log would cost more here, as each short-lived process would first have to index it.
 *
 * Each operation is one statement, which takes its lock at once. So no two can deadlock, and one
 * that finds the database busy only has to wait.
 *
 * The static functions return SQLite's codes, or one of the two below.
 */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "common/path.h"
#include "store/database.h"

/* Entry N takes a database from version N to N + 1. One that has been released is never edited. */
static const char *const schema_migrations[] = {
	/* No index but the key, so that adding or removing a row writes one page of the table. */
	"CREATE TABLE sandboxes ("
	"id TEXT PRIMARY KEY, name TEXT, owned INTEGER NOT NULL, due_ms INTEGER NOT NULL"
	") WITHOUT ROWID;"
	"CREATE TABLE jobs ("
	"id TEXT PRIMARY KEY, sandbox TEXT NOT NULL, started_at_ms INTEGER NOT NULL, "
	"expires_at_ms INTEGER NOT NULL"
	") WITHOUT ROWID;"
	"CREATE TRIGGER jobs_go_with_their_sandbox AFTER DELETE ON sandboxes "
	"BEGIN DELETE FROM jobs WHERE sandbox = old.id; END;",
};

static const int schema_version = ARRAY_SIZE(schema_migrations);

enum {
	FROM_NEWER_VERSION = -1,
	REBUILD_FAILED = -2, /* the error is already set */
};

enum {
	MAX_PATH_SIZE = 500, /* SQLite takes 512 bytes, with the journal's suffix */
	MAX_BUSY_PAUSE_US = 16000,
	MAX_BUSY_PAUSES = 10000, /* some minutes */
	MAX_ATTEMPTS = 4,
};

struct store {
	char *path;
	store_rebuild_fn *rebuild;
	void *rebuild_data;
	pthread_mutex_t mutex; /* protects what follows */
	sqlite3 *db;	       /* NULL until it is needed */
	bool tuned;
	int version; /* as last read */
};

/* SQLite's own handler starts at a millisecond, which is many of our transactions. */
static int pause_while_busy(void *userdata, int pauses)
{
	long pause_us = pauses < 8 ? 64L << pauses : MAX_BUSY_PAUSE_US;

	(void)userdata;
	nanosleep(&(struct timespec){ .tv_nsec = pause_us * 1000 }, NULL);
	return pauses < MAX_BUSY_PAUSES;
}

static int execute(sqlite3 *db, const char *sql)
{
	return sqlite3_exec(db, sql, NULL, NULL, NULL);
}

static int bind_value(sqlite3_stmt *query, int index, const struct sql_value *value)
{
	if (value->is_number)
		return sqlite3_bind_int64(query, index, (int64_t)value->number);
	return sqlite3_bind_text(query, index, value->text, -1, SQLITE_STATIC);
}

DEFINE_CLEANUP(sqlite3_stmt *, sqlite3_finalize)

static int run(sqlite3 *db, const struct sql_statement *statement, struct store_rows *out)
{
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *query = NULL;

	int code = sqlite3_prepare_v2(db, statement->sql, -1, &query, NULL);
	for (int i = 0; code == SQLITE_OK && i < sqlite3_bind_parameter_count(query); i++)
		code = bind_value(query, i + 1, &statement->values[i]);

	while (code == SQLITE_OK) {
		code = sqlite3_step(query);
		if (code == SQLITE_ROW)
			code = statement->take_row(query, out);
	}
	return code == SQLITE_DONE ? SQLITE_OK : code;
}

/* This needs no schema, so it works whatever a later version has made of that. */
static int read_version(struct store *store)
{
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *query = NULL;

	int code = sqlite3_prepare_v2(store->db, "PRAGMA user_version", -1, &query, NULL);
	if (code == SQLITE_OK)
		code = sqlite3_step(query);
	if (code != SQLITE_ROW)
		return code;

	store->version = sqlite3_column_int(query, 0);
	if (store->version < 0)
		return SQLITE_CORRUPT;
	return store->version > schema_version ? FROM_NEWER_VERSION : SQLITE_OK;
}

static void disconnect(struct store *store)
{
	sqlite3_close(TAKE_PTR(store->db));
	store->tuned = false;
}

static int connect_to_file(struct store *store)
{
	const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;

	int code = sqlite3_open_v2(store->path, &store->db, flags, NULL);
	if (code != SQLITE_OK)
		return code;
	/* Opening and closing would spend more on this pool than a few statements gain by it. */
	sqlite3_db_config(store->db, SQLITE_DBCONFIG_LOOKASIDE, NULL, 0, 0);
	return sqlite3_busy_handler(store->db, pause_while_busy, NULL);
}

static bool file_was_replaced(sqlite3 *db)
{
	int moved = 0;

	return sqlite3_file_control(db, "main", SQLITE_FCNTL_HAS_MOVED, &moved) == SQLITE_OK &&
	       moved;
}

static int insert_rebuilt_rows(struct store *store, struct sbx_error *err)
{
	_cleanup_rows_ struct store_rows rows = { 0 };
	int code = SQLITE_OK;

	int r = store->rebuild(store->rebuild_data, &rows, err);
	if (r < 0)
		return REBUILD_FAILED;

	for (size_t i = 0; code == SQLITE_OK && i < rows.sandbox_count; i++) {
		const struct sql_statement insertion = sandbox_row_insertion(&rows.sandboxes[i]);
		code = run(store->db, &insertion, NULL);
	}
	for (size_t i = 0; code == SQLITE_OK && i < rows.job_count; i++) {
		const struct sql_statement insertion = job_row_insertion(&rows.jobs[i]);
		code = run(store->db, &insertion, NULL);
	}
	return code;
}

static int migrate_in_transaction(struct store *store, struct sbx_error *err)
{
	/* Another process may have been first. */
	int code = read_version(store);
	if (code != SQLITE_OK || store->version == schema_version)
		return code;

	for (int step = store->version; code == SQLITE_OK && step < schema_version; step++)
		code = execute(store->db, schema_migrations[step]);
	if (code == SQLITE_OK && store->version == 0)
		code = insert_rebuilt_rows(store, err);
	if (code != SQLITE_OK)
		return code;

	char sql[48];
	(void)snprintf(sql, sizeof(sql), "PRAGMA user_version = %d", schema_version);
	return execute(store->db, sql);
}

/* A failure leaves the transaction open, for disconnect() to roll back. */
static int migrate(struct store *store, struct sbx_error *err)
{
	int code = execute(store->db, "BEGIN IMMEDIATE");
	if (code == SQLITE_OK)
		code = migrate_in_transaction(store, err);
	return code == SQLITE_OK ? execute(store->db, "COMMIT") : code;
}

/* A server lives long, so whatever may have happened to the file is checked each time. */
static int make_ready(struct store *store, struct sbx_error *err)
{
	if (store->db && file_was_replaced(store->db))
		disconnect(store);

	int code = store->db ? SQLITE_OK : connect_to_file(store);
	if (code == SQLITE_OK)
		code = read_version(store);
	if (code == SQLITE_OK && !store->tuned) {
		code = execute(store->db, "PRAGMA synchronous = OFF; PRAGMA journal_mode = PERSIST;"
					  "PRAGMA temp_store = MEMORY");
		store->tuned = code == SQLITE_OK;
	}
	if (code == SQLITE_OK && store->version < schema_version)
		code = migrate(store, err);
	return code;
}

/* In place and under SQLite's locks, so that other connections see an ordinary change. */
static int empty_the_file(struct store *store)
{
	int code = connect_to_file(store);
	if (code == SQLITE_OK)
		code = sqlite3_db_config(store->db, SQLITE_DBCONFIG_RESET_DATABASE, 1, NULL);
	if (code == SQLITE_OK)
		code = execute(store->db, "VACUUM");
	if (code == SQLITE_OK)
		disconnect(store);
	return code;
}

/* Our statements are fixed, so a plain error or a broken constraint means a wrong schema. */
static bool is_damage(int code)
{
	return code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR ||
	       code == SQLITE_CONSTRAINT;
}

static int errno_of(const struct store *store, int code)
{
	int system = store->db ? sqlite3_system_errno(store->db) : 0;

	if (code == SQLITE_NOMEM)
		return -ENOMEM;
	if (code == SQLITE_FULL)
		return -ENOSPC;
	if (code == SQLITE_READONLY)
		return -EROFS;
	/* To our callers, ENOENT means that a sandbox is missing. */
	if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && system > 0 && system != ENOENT)
		return -system;
	return -EIO;
}

/* Sets @err and drops the connection, so that the next call starts afresh. */
static int fail(struct store *store, int code, struct sbx_error *err)
{
	int r = errno_of(store, code);

	disconnect(store);
	if (code == REBUILD_FAILED)
		return error_prefix(err, r, "cannot build '%s' from the sandboxes", store->path);
	if (code == FROM_NEWER_VERSION)
		return error_set(err, -EPROTONOSUPPORT,
				 "'%s' is from a newer sbx (version %d, and this one reads %d); "
				 "upgrade sbx, or set SBX_STATE_DIR to another directory",
				 store->path, store->version, schema_version);
	if (code == SQLITE_BUSY)
		return error_set(err, -ETIMEDOUT,
				 "another program has held '%s' for minutes; end it and try again",
				 store->path);
	if (code == SQLITE_IOERR || r != -EIO)
		return error_errno(err, r, "cannot use '%s'", store->path);
	return error_set(err, r, "cannot use '%s': %s; delete it, and sbx will build it again",
			 store->path, sqlite3_errstr(code));
}

static int run_with_repair(struct store *store, const struct sql_statement *statement,
			   struct store_rows *out, struct sbx_error *err)
{
	for (int attempt = 1;; attempt++) {
		int code = make_ready(store, err);
		if (code == SQLITE_OK)
			code = run(store->db, statement, out);
		if (code == SQLITE_OK)
			return 0;

		if (out)
			store_rows_clear(out);
		bool can_retry = is_damage(code) || (store->db && file_was_replaced(store->db));
		if (!can_retry || attempt == MAX_ATTEMPTS)
			return fail(store, code, err);

		/* Damage seen only once may be another process's repair, half done. */
		disconnect(store);
		if (attempt > 1 && is_damage(code))
			code = empty_the_file(store);
		if (store->db)
			return fail(store, code, err);
	}
}

int database_run(struct store *store, const struct sql_statement *statement, struct store_rows *out,
		 struct sbx_error *err)
{
	pthread_mutex_lock(&store->mutex);
	int r = run_with_repair(store, statement, out, err);
	pthread_mutex_unlock(&store->mutex);
	return r;
}

int store_open(const char *state_dir, store_rebuild_fn *rebuild, void *userdata, struct store **ret,
	       struct sbx_error *err)
{
	_cleanup_(store_closep) struct store *store = malloc(sizeof(*store));
	if (!store)
		return error_oom(err);

	*store = (struct store){
		.path = path_join(state_dir, STORE_FILE),
		.rebuild = rebuild,
		.rebuild_data = userdata,
		.mutex = PTHREAD_MUTEX_INITIALIZER,
	};
	if (!store->path)
		return error_oom(err);
	if (strlen(store->path) > MAX_PATH_SIZE)
		return error_set(err, -E2BIG,
				 "'%s' is longer than the %d bytes that SQLite takes; "
				 "set SBX_STATE_DIR to a shorter path",
				 store->path, MAX_PATH_SIZE);

	/* Building and repairing wait for the first statement: some callers need none. */
	if (access(store->path, F_OK) == 0) {
		int code = connect_to_file(store);
		if (code == SQLITE_OK)
			code = read_version(store);
		if (code != SQLITE_OK && !is_damage(code))
			return fail(store, code, err);
	}

	*ret = TAKE_PTR(store);
	return 0;
}

void store_close(struct store *store)
{
	if (!store)
		return;
	disconnect(store);
	pthread_mutex_destroy(&store->mutex);
	free(store->path);
	free(store);
}
