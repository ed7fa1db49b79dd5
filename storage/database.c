#include "storage/database.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include "common/embedded.h"
#include "common/lock.h"
#include "common/text.h"
#include "storage/files.h"

enum { MAX_READERS = 16, BUSY_TIMEOUT_MS = 10000, LOG_RESERVE_BYTES = 16 << 20 };

struct Connection {
    Database *database;
    sqlite3 *sqlite; // a reader's is opened at its first use
    ARRAY(sqlite3_stmt *) statements;
};

struct Database {
    char *path;
    bool read_only;
    // SQLite before 3.51.3 can corrupt its log when two connections write and checkpoint at once.
    // Checkpoints happen inside a commit or a close, so this pair of locks covers them too.
    pthread_mutex_t write_mutex;
    int write_lock_fd;
    Connection writer;
    _Atomic uint64_t writes;
    _Atomic bool in_doubt; // the last commit failed, but may be whole in the log

    pthread_mutex_t readers_mutex;
    pthread_cond_t reader_returned;
    Connection readers[MAX_READERS], *idle[MAX_READERS];
    size_t idle_count;
};

// SQLite does not pass on the cause of a failed commit, but its log file remembers.
static int system_error(sqlite3 *sqlite) {
    sqlite3_file *log = nullptr;
    int cause = 0;
    sqlite3_file_control(sqlite, "main", SQLITE_FCNTL_JOURNAL_POINTER, (void *)&log);
    if (sqlite3_extended_errcode(sqlite) == SQLITE_IOERR_FSYNC && log && log->pMethods)
        log->pMethods->xFileControl(log, SQLITE_FCNTL_LAST_ERRNO, &cause);
    return cause ?: sqlite3_system_errno(sqlite);
}

static bool fail_sqlite(const Connection *connection, Error *err) {
    int cause = sqlite3_errcode(connection->sqlite);
    if (cause == SQLITE_IOERR && (errno = system_error(connection->sqlite)))
        FAIL_ERRNO(err, "the database failed");
    if (cause == SQLITE_CORRUPT || cause == SQLITE_NOTADB)
        FAIL(err, ERR_INTERNAL, "the database is damaged (%s); restore a backup",
             sqlite3_errmsg(connection->sqlite));
    ErrorCode code = cause == SQLITE_FULL    ? ERR_NO_SPACE
                     : cause == SQLITE_NOMEM ? ERR_NO_MEMORY
                                             : ERR_INTERNAL;
    FAIL(err, code, "the database failed: %s", sqlite3_errmsg(connection->sqlite));
}

static bool run_script(Connection *connection, const char *sql, Error *err) {
    return sqlite3_exec(connection->sqlite, sql, nullptr, nullptr, nullptr) == SQLITE_OK ||
           fail_sqlite(connection, err);
}

static void connection_close(Connection *connection) {
    for (size_t i = 0; i < connection->statements.count; i++)
        sqlite3_finalize(connection->statements.items[i]);
    free(TAKE(connection->statements.items));
    sqlite3_close(TAKE(connection->sqlite));
}

static bool connection_open(Connection *connection, const char *path, int flags, Error *err) {
    if (sqlite3_open_v2(path, &connection->sqlite, flags | SQLITE_OPEN_NOMUTEX, nullptr) !=
        SQLITE_OK) {
        fail_sqlite(connection, err);
        LEAVE_AFTER(connection_close(connection));
    }
    sqlite3_busy_timeout(connection->sqlite, BUSY_TIMEOUT_MS);
    return true;
}

static sqlite3_stmt *prepared(Connection *connection, const char *sql, Error *err) {
    for (size_t i = 0; i < connection->statements.count; i++)
        if (strcmp(sqlite3_sql(connection->statements.items[i]), sql) == 0)
            return connection->statements.items[i];
    TRY(RESERVE(connection->statements, connection->statements.count + 1, err));
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v3(connection->sqlite, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement,
                           nullptr) != SQLITE_OK)
        LEAVE_AFTER(fail_sqlite(connection, err));
    return connection->statements.items[connection->statements.count++] = statement;
}

static json_t *column_value(sqlite3_stmt *statement, int column) {
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_NULL)
        return json_null();
    const char *text = (const char *)sqlite3_column_text(statement, column);
    size_t size = (size_t)sqlite3_column_bytes(statement, column);
    return text && size > 0 && !*text ? json_stringn_nocheck(text, size)
                                      : json_loads(text, JSON_DECODE_ANY, nullptr);
}

static bool append_row(json_t *values, size_t *bytes, sqlite3_stmt *statement, Error *err) {
    for (int column = 0; column < sqlite3_column_count(statement); column++) {
        if (json_array_append_new(values, column_value(statement, column)) != 0)
            FAIL(err, ERR_INTERNAL, "the database holds a value that cannot be read");
        *bytes += (size_t)sqlite3_column_bytes(statement, column);
    }
    return true;
}

const char *sql_integer(char text[24], int64_t number) {
    return sqlite3_snprintf(24, text, "%lld", (long long)number);
}

DEFINE_AUTO(sqlite3_stmt, sqlite3_reset)

json_t *sql_page(Connection *connection, const char *sql, Parameters parameters, size_t max_bytes,
                 bool *cut_short, Error *err) {
    AUTO(sqlite3_reset) sqlite3_stmt *statement = prepared(connection, sql, err);
    TRY(statement);
    size_t wanted = (size_t)sqlite3_bind_parameter_count(statement);
    for (size_t i = 0; i < parameters.count && i < wanted; i++)
        if (sqlite3_bind_text(statement, (int)i + 1, parameters.values[i], -1, SQLITE_STATIC))
            LEAVE_AFTER(fail_sqlite(connection, err));
    json_auto_t *values = json_array();
    int step;
    for (size_t bytes = 0; (step = sqlite3_step(statement)) == SQLITE_ROW && bytes < max_bytes;)
        TRY(append_row(values, &bytes, statement, err));
    *cut_short = step == SQLITE_ROW;
    if ((step != SQLITE_DONE && !*cut_short) || !values)
        LEAVE_AFTER(fail_sqlite(connection, err));
    return TAKE(values);
}

json_t *sql_values(Connection *connection, const char *sql, Parameters parameters, Error *err) {
    return sql_page(connection, sql, parameters, SIZE_MAX, &(bool){}, err);
}

json_t *sql_value(Connection *connection, const char *sql, Parameters parameters, Error *err) {
    json_auto_t *values = sql_values(connection, sql, parameters, err);
    TRY(values);
    return json_array_size(values) ? json_incref(json_array_get(values, 0)) : json_null();
}

bool sql_run(Connection *connection, const char *sql, Parameters parameters, Error *err) {
    json_auto_t *values = sql_values(connection, sql, parameters, err);
    return values != nullptr;
}

static Connection *take_reader(Database *database) {
    LOCKED(&database->readers_mutex);
    while (database->idle_count == 0)
        pthread_cond_wait(&database->reader_returned, &database->readers_mutex);
    return database->idle[--database->idle_count];
}

Connection *database_read(Database *database, Error *err) {
    AUTO(database_release) Connection *reader = take_reader(database);
    TRY(reader->sqlite || connection_open(reader, database->path, SQLITE_OPEN_READONLY, err));
    return TAKE(reader);
}

Connection *database_snapshot(Database *database, Error *err) {
    AUTO(database_release) Connection *reader = database_read(database, err);
    // A transaction takes its view at its first read.
    TRY(reader && run_script(reader, "BEGIN; PRAGMA schema_version", err));
    return TAKE(reader);
}

Connection *database_lock(Database *database, Error *err) {
    pthread_mutex_lock(&database->write_mutex);
    database->writes++;
    AUTO(database_release) Connection *writer = &database->writer;
    if (TEMP_FAILURE_RETRY(flock(database->write_lock_fd, LOCK_EX)) != 0)
        FAIL_ERRNO(err, "cannot lock the database");
    return TAKE(writer);
}

Connection *database_write(Database *database, Durability durability, Error *err) {
    AUTO(database_release) Connection *writer = database_lock(database, err);
    TRY(writer);
    TRY(run_script(writer,
                   durability == COMMIT_DURABLE ? "PRAGMA synchronous = FULL; BEGIN IMMEDIATE"
                                                : "PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE",
                   err));
    return TAKE(writer);
}

uint64_t database_writes(const Database *database) {
    return database->writes;
}

bool database_commit(Connection *connection, Error *err) {
    if (sql_run(connection, "COMMIT", NO_PARAMETERS, err))
        return true;
    // Any other failure comes before the commit's last frame is written.
    if (sqlite3_extended_errcode(connection->sqlite) == SQLITE_IOERR_FSYNC)
        connection->database->in_doubt = true;
    return false;
}

// Any commit overwrites the doubtful one in the log. This one changes nothing else.
bool database_settle(Database *database, Error *err) {
    if (!database->in_doubt)
        return true;
    AUTO(database_release) Connection *writer = database_write(database, COMMIT_DURABLE, err);
    TRY(writer && run_script(writer, "PRAGMA application_id = 0", err) &&
        database_commit(writer, err));
    database->in_doubt = false;
    return true;
}

void database_release(Connection *connection) {
    Database *database = connection->database;
    if (connection->sqlite && !sqlite3_get_autocommit(connection->sqlite))
        sqlite3_exec(connection->sqlite, "ROLLBACK", nullptr, nullptr, nullptr);
    if (connection == &database->writer) {
        flock(database->write_lock_fd, LOCK_UN);
        database->writes++;
        pthread_mutex_unlock(&database->write_mutex);
    } else {
        LOCKED(&database->readers_mutex);
        database->idle[database->idle_count++] = connection;
        pthread_cond_signal(&database->reader_returned);
    }
}

json_t *database_query(Database *database, const char *sql, Parameters parameters, Error *err) {
    AUTO(database_release) Connection *reader = database_read(database, err);
    TRY(reader);
    return sql_value(reader, sql, parameters, err);
}

bool database_has_row(Database *database, const char *sql, Parameters parameters, bool *has_row,
                      Error *err) {
    json_auto_t *value = database_query(database, sql, parameters, err);
    *has_row = !json_is_null(value);
    return value != nullptr;
}

json_t *database_change(Database *database, Durability durability, const char *sql,
                        Parameters parameters, Error *err) {
    AUTO(database_release) Connection *writer = database_write(database, durability, err);
    TRY(writer);
    json_auto_t *value = sql_value(writer, sql, parameters, err);
    TRY(value && database_commit(writer, err));
    return TAKE(value);
}

static bool is_migration(const Embedded *file) {
    static const char folder[] = "migrations/";
    return strncmp(file->path, folder, strlen(folder)) == 0;
}

int database_latest_schema() {
    int count = 0;
    for (const Embedded *file = embedded_files; file->path; file++)
        count += is_migration(file);
    return count;
}

bool database_schema(Connection *connection, int *schema, Error *err) {
    json_auto_t *version = sql_value(connection, "PRAGMA user_version", NO_PARAMETERS, err);
    TRY(version);
    *schema = (int)json_integer_value(version);
    if (*schema > database_latest_schema())
        FAIL(err, ERR_CONFLICT,
             "the database is from a newer release (schema %d; this one knows up to %d); "
             "upgrade event-lstm",
             *schema, database_latest_schema());
    return true;
}

bool database_has_table(Connection *connection, const char *name, bool *has_table, Error *err) {
    json_auto_t *row =
        sql_value(connection, "SELECT 1 FROM sqlite_schema WHERE name = ?1", PARAMETERS(name), err);
    *has_table = json_is_integer(row);
    return row != nullptr;
}

bool database_migrate(Connection *writer, Error *err) {
    int applied, number = 0;
    TRY(database_schema(writer, &applied, err));
    for (const Embedded *file = embedded_files; file->path; file++) {
        if (!is_migration(file) || ++number <= applied)
            continue;
        AUTO(free) char *script = text_format(
            err, "BEGIN IMMEDIATE; %s; PRAGMA user_version = %d; COMMIT", file->data, number);
        if (!script || !run_script(writer, script, err))
            FAIL_CONTEXT(err, "cannot apply %s", file->path);
    }
    return true;
}

bool database_copy(Connection *snapshot, const char *path, const char *edit, Error *err) {
    __attribute__((cleanup(connection_close))) Connection copy = {};
    TRY(connection_open(&copy, path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, err));
    // An exclusive connection needs no shared memory, which a network file system may lack.
    TRY(run_script(&copy, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF", err));
    sqlite3_backup *pages = sqlite3_backup_init(copy.sqlite, "main", snapshot->sqlite, "main");
    if (!pages)
        return fail_sqlite(&copy, err);
    int step = sqlite3_backup_step(pages, -1);
    if (sqlite3_backup_finish(pages) != SQLITE_OK || step != SQLITE_DONE)
        return fail_sqlite(&copy, err);
    return run_script(&copy, "PRAGMA journal_mode = DELETE; PRAGMA foreign_keys = ON", err) &&
           run_script(&copy, edit, err);
}

// So that deletions can be committed on a disk that something else has filled.
static void reserve_log(const Connection *writer) {
    const char *path = sqlite3_filename_wal(sqlite3_db_filename(writer->sqlite, "main"));
    AUTO(close) int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0)
        file_reserve(fd, LOG_RESERVE_BYTES);
}

static bool open_writer(Database *database, Error *err) {
    AUTO(database_release) Connection *writer = database_lock(database, err);
    TRY(writer &&
        connection_open(writer, database->path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, err) &&
        database_schema(writer, &(int){}, err) &&
        run_script(writer, "PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON", err));
    reserve_log(writer);
    return true;
}

// Reading makes a log if there is none, which only a connection that may write removes as it
// closes. A log that was there is left as it is.
static bool open_without_trace(Database *database, Error *err) {
    Connection *writer = &database->writer;
    AUTO(free) char *log_path = text_format(err, "%s-wal", database->path);
    TRY(log_path && connection_open(writer, database->path, SQLITE_OPEN_READWRITE, err));
    sqlite3_db_config(writer->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, access(log_path, F_OK) == 0,
                      nullptr);
    return run_script(writer, "PRAGMA query_only = ON", err) &&
           database_schema(writer, &(int){}, err);
}

Database *database_open(const char *folder, bool read_only, Error *err) {
    // The statistics put one mutex around every allocation, on all connections.
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    AUTO(database_close) Database *database = NEW(Database, err);
    TRY(database);
    *database = (Database){.read_only = read_only,
                           .write_mutex = PTHREAD_MUTEX_INITIALIZER,
                           .write_lock_fd = -1,
                           .writer.database = database,
                           .readers_mutex = PTHREAD_MUTEX_INITIALIZER,
                           .reader_returned = PTHREAD_COND_INITIALIZER};
    for (Connection *reader = database->readers; database->idle_count < MAX_READERS; reader++) {
        reader->database = database;
        database->idle[database->idle_count++] = reader;
    }
    AUTO(free) char *lock_path = text_format(err, "%s/" DATABASE_LOCK_NAME, folder);
    TRY(lock_path && (database->path = text_format(err, "%s/" DATABASE_NAME, folder)));
    database->write_lock_fd =
        open(lock_path, (read_only ? O_RDONLY : O_RDWR) | O_CREAT | O_CLOEXEC, 0600);
    if (database->write_lock_fd < 0)
        FAIL_ERRNO(err, "cannot open the database's lock");
    TRY(read_only ? open_without_trace(database, err) : open_writer(database, err));
    return TAKE(database);
}

void database_close(Database *database) {
    if (!database)
        return;
    for (size_t i = 0; i < MAX_READERS; i++)
        connection_close(&database->readers[i]);
    // Closing the last connection checkpoints.
    if (!database->read_only)
        flock(database->write_lock_fd, LOCK_EX);
    connection_close(&database->writer);
    auto_close(&database->write_lock_fd);
    free(database->path);
    free(database);
}
