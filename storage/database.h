// The SQLite database: one connection that writes, under a lock that spans processes, and a pool of
// connections that read and never wait for it.
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "common/memory.h"

typedef struct Database Database;
typedef struct Connection Connection;

#define DATABASE_NAME "catalogue.db"
#define DATABASE_LOCK_NAME "write.lock"

// Opens the database in `folder`, which it creates unless `read_only`. Refuses a newer release's.
Database *database_open(const char *folder, bool read_only, Error *err);
void database_close(Database *database);
DEFINE_AUTO(Database, database_close)

// Both kinds survive the death of the process. A power cut may undo a lazy commit, until the next
// durable one.
typedef enum { COMMIT_DURABLE, COMMIT_LAZY } Durability;

Connection *database_read(Database *database, Error *err);
// A reading connection that sees no later commit, for as long as it is held.
Connection *database_snapshot(Database *database, Error *err);
// Keeps every process from writing, for as long as it is held.
Connection *database_lock(Database *database, Error *err);
// Begins a transaction.
Connection *database_write(Database *database, Durability durability, Error *err);
bool database_commit(Connection *connection, Error *err);
// A commit that failed in its sync could still come true after a crash. This rules that out, and so
// comes before removing a file that such a commit may name.
bool database_settle(Database *database, Error *err);
// Gives the connection back, and rolls back what was not committed.
void database_release(Connection *connection);
DEFINE_AUTO(Connection, database_release)

// A schema's number counts the files of migrations/ that it has had.
int database_latest_schema();
bool database_schema(Connection *connection, int *schema, Error *err);
bool database_has_table(Connection *connection, const char *name, bool *has_table, Error *err);
// Applies the migrations that it lacks. `writer` is from database_lock().
bool database_migrate(Connection *writer, Error *err);
// Writes what `snapshot` sees to a new file that needs no other, and runs the script `edit` on
// that. Syncing is left to the caller.
bool database_copy(Connection *snapshot, const char *path, const char *edit, Error *err);

// The values of ?1, ?2, ...: texts, or null.
typedef struct {
    const char *const *values;
    size_t count;
} Parameters;
#define PARAMETERS(...)                                                                            \
    ((Parameters){(const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__}))})
#define NO_PARAMETERS ((Parameters){})
// A number as a parameter. The text lasts until the end of the enclosing block.
#define SQL_INTEGER(number) sql_integer((char[24]){}, number)
const char *sql_integer(char text[24], int64_t number);

// Statements are prepared once for each connection. Each column that they return holds JSON, which
// after a NUL is left unparsed (see json_verbatim_text()). sql_values() gives an array of all
// columns of all rows; sql_value() gives the first, or JSON's null if there is no row.
json_t *sql_values(Connection *connection, const char *sql, Parameters parameters, Error *err);
// sql_values(), but takes no more rows once it has `max_bytes`.
json_t *sql_page(Connection *connection, const char *sql, Parameters parameters, size_t max_bytes,
                 bool *cut_short, Error *err);
json_t *sql_value(Connection *connection, const char *sql, Parameters parameters, Error *err);
bool sql_run(Connection *connection, const char *sql, Parameters parameters, Error *err);

// sql_value() on a reading connection, and in a transaction of its own.
json_t *database_query(Database *database, const char *sql, Parameters parameters, Error *err);
json_t *database_change(Database *database, Durability durability, const char *sql,
                        Parameters parameters, Error *err);
bool database_has_row(Database *database, const char *sql, Parameters parameters, bool *has_row,
                      Error *err);

// Goes up as each write of this process begins and as it ends, so it is odd during one.
uint64_t database_writes(const Database *database);
