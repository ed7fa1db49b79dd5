#include "storage/queue.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/clock.h"
#include "common/json.h"
#include "storage/retries.h"
#include "storage/turns.h"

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

// A job's columns `spec` and `recordings`.
typedef struct {
    const char *spec, *recordings;
} SpecText;

// Sets `id` if the user has such a job.
static bool find_like(Connection *writer, const NewJob *job, SpecText text, char id[ID_SIZE],
                      Error *err) {
    static const char sql[] =
        "SELECT json_quote(id) FROM jobs INDEXED BY jobs_by_spec WHERE owner = ?1 AND spec = ?2"
        " AND substr(spec, 1, 512) = substr(?2, 1, 512)"
        " AND substr(coalesce(recordings, ''), 1, 128) = substr(coalesce(?3, ''), 1, 128)"
        " AND recordings IS ?3 AND (status IN ('queued', 'running') OR status = 'succeeded'"
        "  AND EXISTS (SELECT 1 FROM artifacts WHERE job = jobs.id"
        "              AND (expires_at IS NULL OR expires_at > ?4))"
        "  AND (type <> 'train' OR result ->> 'model' IN (SELECT id FROM models)))"
        " ORDER BY status = 'succeeded' DESC, seq DESC LIMIT 1";
    char now[TIMESTAMP_SIZE];
    json_auto_t *like = sql_value(
        writer, sql,
        PARAMETERS(job->creator.user, text.spec, text.recordings, clock_timestamp(now)), err);
    if (json_is_string(like))
        snprintf(id, ID_SIZE, "%s", json_string_value(like));
    return like != nullptr;
}

static bool insert_job(Connection *writer, const NewJob *job, SpecText text, char id[ID_SIZE],
                       Error *err) {
    json_auto_t *usage = users_usage(writer, job->creator.user, err);
    TRY(usage && id_generate(id, kind_id_prefix(KIND_JOB), err));
    if (json_integer_value(json_object_get(usage, "queued_jobs")) >= job->max_queued)
        FAIL(err, ERR_TOO_MANY,
             "you already have %" PRId64 " jobs queued, which is the limit (--max-queued-jobs); "
             "wait for some to start, or cancel them",
             job->max_queued);
    char now[TIMESTAMP_SIZE];
    TRY(sql_run(writer,
                "INSERT INTO jobs (id, type, name, created_at, spec, recordings, short, owner,"
                " core_seconds, on_cluster) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)",
                PARAMETERS(id, json_text_at(job->spec, "type"), json_text_at(job->spec, "name"),
                           clock_timestamp(now), text.spec, text.recordings,
                           SQL_INTEGER(job->is_short), job->creator.user,
                           SQL_INTEGER(job->core_seconds), SQL_INTEGER(job->on_cluster)),
                err));
    for (Kind kind = 0; kind < KIND_COUNT; kind++) {
        const json_t *needed = json_object_get(job->needs, kind_noun(kind));
        TRY(!needed || add_links(writer, id, kind, needed, err));
    }
    return users_check_bytes(writer, &job->creator, 0, err);
}

json_t *queue_add(Database *database, const NewJob *job, Error *err) {
    const json_t *ids = json_object_get(job->spec, "recordings");
    json_auto_t *rest = json_copy((json_t *)job->spec);
    if (ids)
        json_object_set_new(rest, "recordings", json_array());
    AUTO(free) char *spec = json_dumps(rest, JSON_COMPACT);
    AUTO(free) char *recordings = json_dumps(ids, JSON_COMPACT);
    if (!spec || (ids && !recordings))
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    SpecText text = {spec, recordings};
    char id[ID_SIZE] = "";
    AUTO(database_release) Connection *writer = database_write(database, COMMIT_DURABLE, err);
    TRY(writer && (!job->reuse || find_like(writer, job, text, id, err)));
    bool reused = id[0];
    TRY(reused || insert_job(writer, job, text, id, err));
    TRY(retries_record(writer, &job->creator, id, err));
    json_auto_t *document = catalogue_find(writer, ANY_VIEWER, KIND_JOB, id, err);
    TRY(document && database_commit(writer, err));
    if (job->reuse)
        json_object_set_new(document, "reused", json_boolean(reused));
    return TAKE(document);
}

// Moves between queued and running are lazy: after a power cut, both mean that the job runs again.

// clang-format off
#define NEXT_JOB(index, condition)                                                                 \
    "(SELECT (SELECT min(seq) FROM jobs INDEXED BY " index                                         \
    "         WHERE status = 'queued' AND owner = users.name"                                      \
    "         AND on_cluster = CAST(?3 AS INTEGER)" condition ") AS oldest"                        \
    " FROM users WHERE queued > 0 AND oldest IS NOT NULL"                                          \
    " ORDER BY " TURN_ORDER("users", "CAST(?3 AS INTEGER)") " LIMIT 1)"

static const char claim_sql[] =
    "UPDATE jobs SET status = 'running', started_at = max(created_at, ?1) WHERE seq = (SELECT"
    " CASE WHEN count(*) < CAST(?2 AS INTEGER) THEN " NEXT_JOB("jobs_in_lane", "")
    "      WHEN count(*) = CAST(?2 AS INTEGER) AND count(*) > max(sum(short), 1) AND ?3 = '0'"
    "      THEN " NEXT_JOB("jobs_by_length", " AND short = 1")
    " END FROM jobs WHERE status = 'running' AND on_cluster = ?3) RETURNING json_quote(id)";
// clang-format on

bool queue_claim(Database *database, bool on_cluster, size_t workers, char id[ID_SIZE],
                 Error *err) {
    char now[TIMESTAMP_SIZE];
    json_auto_t *claimed = database_change(
        database, COMMIT_LAZY, claim_sql,
        PARAMETERS(clock_timestamp(now), SQL_INTEGER((int64_t)workers), SQL_INTEGER(on_cluster)),
        err);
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

json_t *queue_core_seconds(Database *database, const char *id, Error *err) {
    return database_query(database, "SELECT core_seconds FROM jobs WHERE id = ?1", PARAMETERS(id),
                          err);
}

#define LANE "(core_seconds >= CAST(?1 AS INTEGER))"
#define QUEUE_AGAIN                                                                                \
    "UPDATE jobs SET status = 'queued', started_at = NULL, slurm = NULL, on_cluster = " LANE

bool queue_recover(Database *database, int64_t cluster_core_seconds, Error *err) {
    static const char sql[] =
        QUEUE_AGAIN " WHERE status = 'running' AND id NOT IN (SELECT job FROM batches)"
                    " OR status = 'queued' AND on_cluster <> " LANE;
    json_auto_t *done = database_change(database, COMMIT_LAZY, sql,
                                        PARAMETERS(SQL_INTEGER(cluster_core_seconds)), err);
    return done != nullptr;
}

bool queue_hand_back(Database *database, const char *id, int64_t cluster_core_seconds, Error *err) {
    json_auto_t *done =
        database_change(database, COMMIT_LAZY, QUEUE_AGAIN " WHERE id = ?2 AND status = 'running'",
                        PARAMETERS(SQL_INTEGER(cluster_core_seconds), id), err);
    return done != nullptr;
}

bool queue_place(Database *database, const char *id, const json_t *place, Error *err) {
    static const char sql[] = "UPDATE jobs SET slurm = ?2 WHERE id = ?1 AND status = 'running'";
    AUTO(free) char *text = json_dumps(place, JSON_COMPACT);
    if (!text)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    json_auto_t *done = database_change(database, COMMIT_LAZY, sql, PARAMETERS(id, text), err);
    return done != nullptr;
}

bool queue_retry(Database *database, const char *id, int max_tries, bool *queued, Error *err) {
    static const char sql[] =
        "UPDATE jobs SET status = 'queued', started_at = NULL, slurm = NULL, crashes = crashes + 1"
        " WHERE id = ?1 AND status = 'running' AND crashes + 1 < CAST(?2 AS INTEGER) RETURNING seq";
    json_auto_t *row =
        database_change(database, COMMIT_LAZY, sql, PARAMETERS(id, SQL_INTEGER(max_tries)), err);
    *queued = json_is_integer(row);
    return row != nullptr;
}

bool queue_keep_losses(Database *database, const char *id, const json_t *curve, Error *err) {
    static const char sql[] =
        "REPLACE INTO job_losses SELECT seq, ?2 FROM jobs WHERE id = ?1 AND finished_at IS NULL";
    AUTO(free) char *text = json_dumps(curve, JSON_COMPACT | JSON_REAL_PRECISION(15));
    if (!text)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    json_auto_t *done = database_change(database, COMMIT_LAZY, sql, PARAMETERS(id, text), err);
    return done != nullptr;
}

json_t *queue_losses(Database *database, const char *id, Error *err) {
    return database_query(database,
                          "SELECT curve FROM jobs JOIN job_losses ON job_seq = seq WHERE id = ?1",
                          PARAMETERS(id), err);
}

static bool set_ending(Connection *writer, const char *id, const Ending *ending, Error *err) {
    static const char sql[] =
        "UPDATE jobs SET status = ?2, finished_at = ?3, progress = ?4, error = ?5, result = ?6,"
        " slurm = json_set(slurm, '$.state', 'ended', '$.reason', NULL, '$.nodes', json_array())"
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
    return row != nullptr;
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
