#include "storage/queue.h"

#include <stdio.h>

#include "common/clock.h"
#include "common/json.h"

// `ids` is an array.
static bool add_links(Connection *writer, const char *job, Kind kind, const json_t *ids,
                      Error *err) {
    // In the order of the index, which makes a long list several times quicker.
    static const char sql[] =
        "INSERT INTO job_links SELECT ?1, value, (SELECT seq FROM jobs WHERE id = ?3)"
        " FROM json_each(?2) ORDER BY value ON CONFLICT DO NOTHING";
    AUTO(free) char *text = json_dumps(ids, JSON_COMPACT);
    if (!text)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    return catalogue_check_all(writer, kind, text, err) &&
           sql_run(writer, sql, PARAMETERS(kind_noun(kind), text, job), err);
}

json_t *queue_add(Database *database, const json_t *spec, const json_t *needs, bool is_short,
                  Error *err) {
    char id[ID_SIZE], now[TIMESTAMP_SIZE];
    TRY(id_generate(id, kind_id_prefix(KIND_JOB), err));
    const json_t *ids = json_object_get(spec, "recordings");
    json_auto_t *rest = json_copy((json_t *)spec);
    if (ids)
        json_object_set_new(rest, "recordings", json_array());
    AUTO(free) char *text = json_dumps(rest, JSON_COMPACT);
    AUTO(free) char *recordings = json_dumps(ids, JSON_COMPACT);
    if (!text || (ids && !recordings))
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    AUTO(database_release) Connection *writer = database_write(database, COMMIT_DURABLE, err);
    TRY(writer);
    TRY(sql_run(writer,
                "INSERT INTO jobs (id, type, name, created_at, spec, recordings, short)"
                " VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)",
                PARAMETERS(id, json_text_at(spec, "type"), json_text_at(spec, "name"),
                           clock_timestamp(now), text, recordings, is_short ? "1" : "0"),
                err));
    for (Kind kind = 0; kind < KIND_COUNT; kind++) {
        const json_t *needed = json_object_get(needs, kind_noun(kind));
        TRY(!needed || add_links(writer, id, kind, needed, err));
    }
    json_auto_t *job = catalogue_find(writer, KIND_JOB, id, err);
    TRY(job && database_commit(writer, err));
    return TAKE(job);
}

// Moves between queued and running are lazy: after a power cut, both mean that the job runs again.

bool queue_claim(Database *database, size_t workers, char id[ID_SIZE], Error *err) {
    static const char sql[] =
        "UPDATE jobs SET status = 'running', started_at = max(created_at, ?1) WHERE seq = (SELECT"
        " CASE WHEN count(*) < CAST(?2 AS INTEGER)"
        "      THEN (SELECT min(seq) FROM jobs WHERE status = 'queued')"
        "      WHEN count(*) = CAST(?2 AS INTEGER) AND count(*) > max(sum(short), 1)"
        "      THEN (SELECT min(seq) FROM jobs WHERE status = 'queued' AND short = 1)"
        " END FROM jobs WHERE status = 'running') RETURNING json_quote(id)";
    char now[TIMESTAMP_SIZE], most[24];
    snprintf(most, sizeof most, "%zu", workers);
    json_auto_t *claimed =
        database_change(database, COMMIT_LAZY, sql, PARAMETERS(clock_timestamp(now), most), err);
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
        json_auto_t *ids = json_pack("[O]", json_object_get(object->document, "id"));
        TRY(object->kind != KIND_MODEL || add_links(writer, id, KIND_MODEL, ids, err));
    }
    return database_commit(writer, err);
}
