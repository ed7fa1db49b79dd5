#include "storage/catalogue.h"

#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "common/json.h"
#include "storage/retries.h"
#include "storage/turns.h"

// A list's page ends early once it is this large.
enum { MAX_PAGE_BYTES = 16 << 20 };

// An object is two columns: its document, and a job's recordings or null.
#define STORED_DOCUMENT "document, NULL"
#define JOB_DOCUMENT                                                                               \
    "json_object('id', id, 'type', type, 'name', name, 'status', status, 'spec', json(spec),"      \
    " 'owner', owner, 'shared', json(iif(shared, 'true', 'false')),"                               \
    " 'queue_position', CASE status WHEN 'queued' THEN " QUEUE_POSITION " END,"                    \
    " 'progress', json(coalesce(progress, '{\"fraction\":0.0,\"eta_s\":null}')),"                  \
    " 'error', json(error), 'result', json(result), 'slurm', json(slurm),"                         \
    " 'artifacts', (SELECT json_group_array(json(document))"                                       \
    "               FROM artifacts INDEXED BY artifacts_by_job WHERE job = jobs.id),"              \
    " 'created_at', created_at, 'started_at', started_at, 'finished_at', finished_at),"            \
    " char(0) || recordings"
#define VISIBLE " WHERE id = ?1 AND (?2 IS NULL OR owner = ?2 OR shared)"
#define LOCATION(table, more)                                                                      \
    "SELECT json_object('name', name, 'bytes', document -> 'bytes', 'sha256', sha256,"             \
    " 'blob', blob" more ") FROM " table VISIBLE
#define TABLE(table, expression)                                                                   \
    .name = table, .document = expression, .get = "SELECT " expression " FROM " table VISIBLE,     \
    .missing =                                                                                     \
        "SELECT json_quote(value) FROM json_each(?1) WHERE value NOT IN (SELECT id FROM " table    \
        ") LIMIT 1",                                                                               \
    .delete = "DELETE FROM " table " WHERE id = ?1 RETURNING seq"
#define FILE_TABLE(table, more)                                                                    \
    TABLE(table, STORED_DOCUMENT), .locate = LOCATION(table, more),                                \
        .share = "UPDATE " table " SET document = json_set(document, '$.shared', json(?2))"        \
                 " WHERE id = ?1 RETURNING seq"
#define PLAIN_TABLE(table)                                                                         \
    FILE_TABLE(table, ""), .insert = "INSERT INTO " table " (document, blob) VALUES (?1, ?2)"
#define EVENTS_TABLE(table)                                                                        \
    FILE_TABLE(table, ", 'events_blob', events_blob"),                                             \
        .insert = "INSERT INTO " table " (document, blob, events_blob) VALUES (?1, ?2, ?3)"

static const struct {
    const char *name, *document, *get, *missing, *delete, *share, *locate, *insert;
} tables[KIND_COUNT] = {
    [KIND_RECORDING] = {EVENTS_TABLE("recordings")},
    [KIND_DATASET] = {EVENTS_TABLE("datasets")},
    [KIND_JOB] = {TABLE("jobs", JOB_DOCUMENT),
                  .share = "UPDATE jobs SET shared = ?2 = 'true' WHERE id = ?1 RETURNING seq"},
    [KIND_MODEL] = {PLAIN_TABLE("models")},
    [KIND_ARTIFACT] = {PLAIN_TABLE("artifacts")},
};

// Passes on the result of a query by id, unless it had no row.
static json_t *found(json_t *value, Kind kind, const char *id, Error *err) {
    if (json_is_null(value))
        FAIL(err, ERR_NOT_FOUND, "there is no %s '%.100s'; list the %s to see their ids",
             kind_noun(kind), id, tables[kind].name);
    return value;
}

// The object whose columns start at values[at]; borrowed.
static json_t *assemble(const json_t *values, size_t at) {
    json_t *document = json_array_get(values, at), *recordings = json_array_get(values, at + 1);
    if (json_is_string(recordings))
        json_object_set(json_object_get(document, "spec"), "recordings", recordings);
    return document ? document : json_null();
}

json_t *catalogue_find(Connection *connection, const char *viewer, Kind kind, const char *id,
                       Error *err) {
    json_auto_t *values = sql_values(connection, tables[kind].get, PARAMETERS(id, viewer), err);
    TRY(values);
    return found(json_incref(assemble(values, 0)), kind, id, err);
}

json_t *catalogue_get(Database *database, const char *viewer, Kind kind, const char *id,
                      Error *err) {
    AUTO(database_release) Connection *reader = database_read(database, err);
    TRY(reader);
    return catalogue_find(reader, viewer, kind, id, err);
}

bool catalogue_check_all(Connection *connection, Kind kind, const char *ids, Error *err) {
    json_auto_t *missing = sql_value(connection, tables[kind].missing, PARAMETERS(ids), err);
    TRY(missing);
    return json_is_null(missing) || found(json_null(), kind, json_string_value(missing), err);
}

json_t *catalogue_locate(Database *database, const char *viewer, Kind kind, const char *id,
                         Error *err) {
    return found(database_query(database, tables[kind].locate, PARAMETERS(id, viewer), err), kind,
                 id, err);
}

bool catalogue_insert(Connection *writer, const NewObject *object, Error *err) {
    if (object->blob_owner) {
        json_auto_t *owner =
            catalogue_find(writer, ANY_VIEWER, object->kind, object->blob_owner, err);
        TRY(owner);
    }
    const Creator *creator = &object->creator;
    bool builtin = json_is_true(json_object_get(object->document, "builtin"));
    if (json_object_update_new(object->document,
                               json_pack("{ss sb}", "owner", creator->user, "shared", builtin)))
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    AUTO(free) char *document = json_dumps(object->document, JSON_COMPACT);
    return sql_run(writer, tables[object->kind].insert,
                   PARAMETERS(document, object->blob, object->events_blob), err) &&
           retries_record(writer, creator, json_text_at(object->document, "id"), err) &&
           (!object->with.run || object->with.run(writer, object->with.context, err)) &&
           users_check_bytes(writer, creator, 0, err);
}

bool catalogue_add(Database *database, const NewObject *object, Error *err) {
    AUTO(database_release) Connection *writer = database_write(database, COMMIT_DURABLE, err);
    return writer && catalogue_insert(writer, object, err) && database_commit(writer, err);
}

static bool check_unused(Connection *writer, const char *viewer, Kind kind, const char *id,
                         Error *err) {
    // From the queue to the links, because a model may have any number of finished jobs.
    static const char sql[] =
        "SELECT iif(?3 IS NULL OR owner = ?3 OR shared, json_quote(id), 'false')"
        " FROM jobs WHERE status IN ('queued', 'running')"
        " AND (?1 = 'job' AND id = ?2 OR EXISTS"
        "  (SELECT 1 FROM job_links WHERE kind = ?1 AND object = ?2 AND job_seq = seq)) LIMIT 1";
    json_auto_t *job = sql_value(writer, sql, PARAMETERS(kind_noun(kind), id, viewer), err);
    TRY(job);
    if (json_is_null(job))
        return true;
    if (kind == KIND_JOB)
        FAIL(err, ERR_IN_USE, "job %s has not finished; cancel it, or wait for it to end", id);
    if (json_is_false(job))
        FAIL(err, ERR_IN_USE,
             "another user's job still needs %s %s; wait for it to end, or ask an admin to cancel "
             "it",
             kind_noun(kind), id);
    FAIL(err, ERR_IN_USE, "job %s still needs %s %s; cancel the job, or wait for it to end",
         json_string_value(job), kind_noun(kind), id);
}

bool catalogue_delete(Database *database, const char *viewer, Kind kind, const char *id,
                      Error *err) {
    AUTO(database_release) Connection *writer = database_write(database, COMMIT_DURABLE, err);
    TRY(writer && check_unused(writer, viewer, kind, id, err));
    json_auto_t *row = sql_value(writer, tables[kind].delete, PARAMETERS(id), err);
    return found(row, kind, id, err) && database_commit(writer, err);
}

bool catalogue_share(Database *database, Kind kind, const char *id, bool shared, Error *err) {
    json_auto_t *row = database_change(database, COMMIT_DURABLE, tables[kind].share,
                                       PARAMETERS(id, shared ? "true" : "false"), err);
    return found(row, kind, id, err);
}

bool catalogue_expire(Database *database, bool *any, Error *err) {
#define EXPIRED "FROM artifacts WHERE expires_at <= ?1"
    char text[TIMESTAMP_SIZE];
    Parameters now = PARAMETERS(clock_timestamp(text));
    TRY(database_has_row(database, "SELECT 1 " EXPIRED " LIMIT 1", now, any, err));
    json_auto_t *done =
        *any ? database_change(database, COMMIT_DURABLE, "DELETE " EXPIRED, now, err) : nullptr;
    return !*any || done;
}

json_t *catalogue_statistics(Database *database, Error *err) {
#define COUNT_OBJECTS(noun) "'" noun "', (SELECT count(*) FROM " noun "s)"
    static const char
        sql[] = "SELECT json_object('jobs', (SELECT json_group_object(value,"
                "  (SELECT count(*) FROM jobs WHERE status = value))"
                "  FROM json_each(json_array('queued', 'running', 'succeeded', 'failed', "
                "'cancelled'))),"
                " 'objects', json_object(" COUNT_OBJECTS("recording") ", " COUNT_OBJECTS("dataset") ", " COUNT_OBJECTS(
                    "job") ", " COUNT_OBJECTS("model") ", " COUNT_OBJECTS("artifact") "),"
                                                                                      " 'stored_"
                                                                                      "bytes', "
                                                                                      "sum(bytes)) "
                                                                                      "FROM users";
    return database_query(database, sql, NO_PARAMETERS, err);
}

// In the order of the list statement's parameters, which go on with the cursor, the limit and the
// viewer. First come the links to jobs, whose names are their kinds; then the columns that few rows
// share; then the others.
enum { LINK_FILTERS = 3, NARROW_FILTERS = 6 };
static const char *const filter_names[] = {"recording", "dataset", "model", "name", "sha256",
                                           "job",       "status",  "type",  "owner"};

// Only the filters in use are written out, so that an index gives the rows in order. Each row is
// its cursor and its object.
static void write_select(FILE *sql, Kind kind, const char *const *filters) {
    char order[32] = "seq";
    for (size_t i = LINK_FILTERS; i-- > 0;)
        if (filters[i])
            snprintf(order, sizeof order, "%s.job_seq", filter_names[i]);
    fprintf(sql, "SELECT %s, %s FROM ", order, tables[kind].document);
    for (size_t i = 0; i < LINK_FILTERS; i++)
        if (filters[i])
            fprintf(sql, "job_links %s CROSS JOIN ", filter_names[i]);
    fprintf(sql, "%s WHERE %s < ?10", tables[kind].name, order);
    for (size_t i = 0; i < COUNT_OF(filter_names); i++) {
        const char *name = filter_names[i];
        if (filters[i] && i < LINK_FILTERS)
            fprintf(sql, " AND (%s.kind, %s.job_seq) = ('%s', seq) AND %s.object = ?%zu", name,
                    name, name, name, i + 1);
        else if (filters[i])
            fprintf(sql, " AND %s = ?%zu", name, i + 1);
    }
}

// Without a narrow filter, a viewer's own rows and the shared ones each come from an index, so that
// a page costs the same however much the others have.
static void write_list_sql(FILE *sql, const char *viewer, Kind kind, const char *const *filters) {
    bool narrow = false;
    for (size_t i = 0; i < NARROW_FILTERS; i++)
        narrow |= filters[i] != nullptr;
    write_select(sql, kind, filters);
    if (viewer && narrow) {
        fputs(" AND (+owner = ?12 OR shared)", sql);
    } else if (viewer) {
        fputs(" AND owner = ?12 UNION ALL ", sql);
        write_select(sql, kind, filters);
        fputs(" AND shared = 1 AND owner <> ?12", sql);
    }
    fputs(" ORDER BY 1 DESC LIMIT ?11 + 1", sql);
}

bool catalogue_check_cursor(const char *cursor, Error *err) {
    if (cursor[strspn(cursor, "0123456789")])
        FAIL(err, ERR_INVALID, "cursor must be the `next` of an earlier page");
    return true;
}

static json_t *list_rows(Database *database, const char *viewer, Kind kind, const ListQuery *query,
                         bool *cut_short, Error *err) {
    const char *cursor = query->cursor ? query->cursor : "9223372036854775807";
    TRY(catalogue_check_cursor(cursor, err));
    Parameters parameters = PARAMETERS(query->recording, query->dataset, query->model, query->name,
                                       query->sha256, query->job, query->status, query->type,
                                       query->owner, cursor, SQL_INTEGER(query->limit), viewer);
    char sql[4096];
    FILE *stream = fmemopen(sql, sizeof sql, "w");
    if (!stream)
        FAIL_ERRNO(err, "cannot list the %s", tables[kind].name);
    write_list_sql(stream, viewer, kind, parameters.values);
    fclose(stream);
    AUTO(database_release) Connection *reader = database_read(database, err);
    TRY(reader);
    return sql_page(reader, sql, parameters, MAX_PAGE_BYTES, cut_short, err);
}

json_t *catalogue_list(Database *database, const char *viewer, Kind kind, const ListQuery *query,
                       Error *err) {
    enum { COLUMNS = 3 };
    bool cut_short;
    json_auto_t *values = list_rows(database, viewer, kind, query, &cut_short, err);
    TRY(values);
    size_t rows = json_array_size(values) / COLUMNS, shown = MIN(rows, (size_t)query->limit);
    json_t *items = json_array();
    for (size_t row = 0; row < shown; row++)
        json_array_append(items, assemble(values, COLUMNS * row + 1));
    json_int_t last = json_integer_value(json_array_get(values, COLUMNS * (shown - 1)));
    const char *next = rows > shown || cut_short ? SQL_INTEGER(last) : nullptr;
    return json_made(json_pack("{so ss?}", "items", items, "next", next), err);
}
