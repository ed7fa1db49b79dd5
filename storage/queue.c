#include "storage/queue.h"

#include <stdio.h>

#include "common/clock.h"
#include "common/json.h"

static bool add_link(Connection *writer, const char *job, Kind kind, const char *id, Error *err) {
    return sql_run(writer,
                   "INSERT INTO job_links SELECT ?1, ?2, seq FROM jobs WHERE id = ?3"
                   " ON CONFLICT DO NOTHING",
                   PARAMETERS(kind_noun(kind), id, job), err);
}

json_t *queue_add(Database *database, const json_t *spec, const json_t *needs, Error *err) {
    char id[ID_SIZE], now[TIMESTAMP_SIZE];
    TRY(id_generate(id, kind_id_prefix(KIND_JOB), err));
    AUTO(free) char *text = json_dumps(spec, JSON_COMPACT);
    AUTO(database_release) Connection *writer = database_write(database, COMMIT_DURABLE, err);
    TRY(writer);
    TRY(sql_run(writer,
                "INSERT INTO jobs (id, type, name, created_at, spec) VALUES (?1, ?2, ?3, ?4, ?5)",
                PARAMETERS(id, json_text_at(spec, "type"), json_text_at(spec, "name"),
                           clock_timestamp(now), text),
                err));
    for (size_t i = 0; i < json_array_size(needs); i++) {
        const json_t *need = json_array_get(needs, i);
        Kind kind = (Kind)json_integer_value(json_array_get(need, 0));
        const char *needed_id = json_string_value(json_array_get(need, 1));
        json_auto_t *object = catalogue_find(writer, kind, needed_id, err);
        TRY(object && add_link(writer, id, kind, needed_id, err));
    }
    json_auto_t *job = catalogue_find(writer, KIND_JOB, id, err);
    TRY(job && database_commit(writer, err));
    return TAKE(job);
}

// Moves between queued and running are lazy: after a power cut, both mean that the job runs again.

bool queue_claim(Database *database, char id[ID_SIZE], Error *err) {
    static const char sql[] =
        "UPDATE jobs SET status = 'running', started_at = max(created_at, ?1)"
        " WHERE seq = (SELECT min(seq) FROM jobs WHERE status = 'queued') RETURNING json_quote(id)";
    char now[TIMESTAMP_SIZE];
    json_auto_t *claimed =
        database_change(database, COMMIT_LAZY, sql, PARAMETERS(clock_timestamp(now)), err);
    TRY(claimed);
    snprintf(id, ID_SIZE, "%s", json_is_string(claimed) ? json_string_value(claimed) : "");
    return true;
}

json_t *queue_needed_model(Database *database, const char *id, Error *err) {
    return database_query(database,
                          "SELECT json_quote(object) FROM jobs CROSS JOIN job_links"
                          " WHERE id = ?1 AND job_seq = seq AND kind = 'model'",
                          PARAMETERS(id), err);
}

bool queue_recover(Database *database, Error *err) {
    static const char sql[] =
        "UPDATE jobs SET status = 'queued', started_at = NULL WHERE status = 'running'";
    json_auto_t *done = database_change(database, COMMIT_LAZY, sql, NO_PARAMETERS, err);
    return done != NULL;
}

bool queue_retry(Database *database, const char *id, int max_tries, bool *queued, Error *err) {
    static const char sql[] =
        "UPDATE jobs SET status = 'queued', started_at = NULL, crashes = crashes + 1"
        " WHERE id = ?1 AND status = 'running' AND crashes + 1 < CAST(?2 AS INTEGER) RETURNING seq";
    char tries[16];
    snprintf(tries, sizeof tries, "%d", max_tries);
    json_auto_t *row = database_change(database, COMMIT_LAZY, sql, PARAMETERS(id, tries), err);
    *queued = json_is_integer(row);
    return row != NULL;
}

static bool set_ending(Connection *writer, const char *id, const Ending *ending, Error *err) {
    static const char sql[] =
        "UPDATE jobs SET status = ?2, finished_at = ?3, progress = ?4, error = ?5, result = ?6"
        " WHERE id = ?1 AND status IN ('queued', 'running') RETURNING seq";
    char now[TIMESTAMP_SIZE];
    AUTO(free) char *progress = json_dumps(ending->progress, JSON_COMPACT);
    AUTO(free) char *error = json_dumps(ending->error, JSON_COMPACT);
    AUTO(free) char *result = json_dumps(ending->result, JSON_COMPACT);
    json_auto_t *row = sql_value(
        writer, sql, PARAMETERS(id, ending->status, clock_timestamp(now), progress, error, result),
        err);
    if (json_is_null(row))
        FAIL(err, ERR_CONFLICT, "the job has already ended");
    return row != NULL;
}

bool queue_end(Database *database, const char *id, const Ending *ending, Error *err) {
    AUTO(database_release) Connection *writer = database_write(database, COMMIT_DURABLE, err);
    TRY(writer && set_ending(writer, id, ending, err));
    for (size_t i = 0; i < ending->object_count; i++) {
        const NewObject *object = &ending->objects[i];
        TRY(catalogue_insert(writer, object, err));
        if (object->kind == KIND_MODEL)
            TRY(add_link(writer, id, KIND_MODEL, json_text_at(object->document, "id"), err));
    }
    return database_commit(writer, err);
}
