// Each rule is a query that gives one line for each row that breaks it.
#include "service/admin/check_parts.h"

#define RESTORE "; restore a backup"
#define DELETE_JOB "; delete the job and submit it again"
#define WEIGHTS(table) "(SELECT coalesce(sum(weight), 0) FROM " table " WHERE owner = users.name)"
#define JOBS(status)                                                                               \
    "(SELECT count(*) FROM jobs WHERE status = '" status "' AND owner = users.name)"
#define OWNED(table, noun) "SELECT '" noun " ' || id AS object, owner FROM " table

typedef struct {
    const char *table; // an older schema may lack it
    const char *sql;
} Rule;

static const char integrity[] =
    "SELECT json_quote('the database is damaged (' || replace(integrity_check, char(10), ' ') ||"
    " ')" RESTORE "') FROM pragma_integrity_check WHERE integrity_check <> 'ok'";

// clang-format off
static const Rule rules[] = {
    {"jobs",
        "SELECT json_quote(format('the database: row %d of %s refers to a row of %s that is missing"
        RESTORE "', rowid, \"table\", parent)) FROM pragma_foreign_key_check"},
    {"jobs",
        "SELECT json_quote(format('job %s: its status is %s, but its result, its error or its time"
        " of ending says otherwise" DELETE_JOB "', id, status)) FROM jobs"
        " WHERE (status = 'succeeded') <> (result IS NOT NULL)"
        " OR status = 'succeeded' AND error IS NOT NULL OR status = 'failed' AND error IS NULL"
        " OR (status IN ('queued', 'running')) <> (finished_at IS NULL)"},
    {"jobs",
        "SELECT json_quote(format('job %s: its status is %s, but it has the artifact %s" DELETE_JOB
        "', job, status, artifacts.id)) FROM artifacts JOIN jobs ON jobs.id = job"
        " WHERE status <> 'succeeded'"},
    {"jobs",
        "SELECT json_quote(format('job %s: it is not linked to the model that it trained" DELETE_JOB
        "', id)) FROM jobs WHERE status = 'succeeded' AND type = 'train' AND NOT EXISTS"
        " (SELECT 1 FROM job_links WHERE kind = 'model' AND job_seq = seq"
        "  AND object = iif(json_valid(result), result ->> 'model', NULL))"},
    {"jobs",
        "SELECT json_quote(format('job %s: it needs the %s %s, which is missing; cancel the job',"
        " id, kind, object)) FROM jobs CROSS JOIN job_links ON job_seq = seq"
        " WHERE status IN ('queued', 'running') AND CASE kind"
        " WHEN 'recording' THEN object NOT IN (SELECT id FROM recordings)"
        " WHEN 'dataset' THEN object NOT IN (SELECT id FROM datasets)"
        " WHEN 'model' THEN object NOT IN (SELECT id FROM models) END"},
    {"users",
        "SELECT json_quote(format('%s: its owner \"%s\" is no user; `event-lstm token create` adds"
        " one', object, owner)) FROM (" OWNED("recordings", "recording")
        " UNION ALL " OWNED("datasets", "dataset") " UNION ALL " OWNED("models", "model")
        " UNION ALL " OWNED("jobs", "job") " UNION ALL " OWNED("artifacts", "artifact")
        ") WHERE owner IS NULL OR owner NOT IN (SELECT name FROM users)"},
};

#define COUNTS(more_bytes)                                                                         \
    "SELECT json_quote(format('user \"%s\": the counts of bytes, queued and running jobs are"      \
    " %d, %d and %d, which are not the sums; stop the server, and run in sqlite3: UPDATE users"    \
    " SET bytes = %d, queued = %d, running = %d WHERE seq = %d',"                                  \
    " name, bytes, queued, running, b, q, r, seq)) FROM (SELECT *, "                               \
    WEIGHTS("recordings") " + " WEIGHTS("datasets") " + " WEIGHTS("models") " + "                  \
    WEIGHTS("artifacts") " + " WEIGHTS("jobs") more_bytes " AS b, " JOBS("queued") " AS q, " JOBS("running") " AS r"     \
    " FROM users) WHERE (bytes, queued, running) <> (b, q, r)"

// Only the first that the schema allows applies.
static const Rule counts[] = {{"uploads", COUNTS(" + " WEIGHTS("uploads"))}, {"users", COUNTS("")}};
// clang-format on

static bool apply(Check *check, Connection *snapshot, const char *sql, Error *err) {
    json_auto_t *lines = sql_values(snapshot, sql, NO_PARAMETERS, err);
    for (size_t i = 0; i < json_array_size(lines); i++)
        check_report(check, "%s", json_string_value(json_array_get(lines, i)));
    return lines != nullptr;
}

static bool apply_rule(Check *check, Connection *snapshot, const Rule *rule, bool *applies,
                       Error *err) {
    return database_has_table(snapshot, rule->table, applies, err) &&
           (!*applies || apply(check, snapshot, rule->sql, err));
}

bool check_catalogue(Check *check, Connection *snapshot, bool *readable, Error *err) {
    TRY(apply(check, snapshot, integrity, err) &&
        database_has_table(snapshot, "used_blobs", readable, err));
    if (!(*readable &= check->faults == 0))
        return true;
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        TRY(apply_rule(check, snapshot, &rules[i], &(bool){}, err));
    bool counted = false;
    for (size_t i = 0; i < COUNT_OF(counts) && !counted; i++)
        TRY(apply_rule(check, snapshot, &counts[i], &counted, err));
    return true;
}
