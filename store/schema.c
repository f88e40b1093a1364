/* The tables. To change them, add an entry: one that has been released is never edited. */
#include "store/database.h"

const char *const schema_migrations[] = {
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

const int schema_version = ARRAY_SIZE(schema_migrations);
