#include "storage/batches.h"

bool batches_save(Database *database, const char *job_id, ScratchPaths scratch,
                  const json_t *record, Error *err) {
    AUTO(free) char *text = json_dumps(record, JSON_COMPACT);
    if (!text)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    json_auto_t *done =
        database_change(database, COMMIT_DURABLE, "REPLACE INTO batches VALUES (?1, ?2, ?3, ?4)",
                        PARAMETERS(job_id, scratch.given, scratch.real, text), err);
    return done != nullptr;
}

json_t *batches_load(Database *database, const char *job_id, Error *err) {
    return database_query(database, "SELECT record FROM batches WHERE job = ?1", PARAMETERS(job_id),
                          err);
}

bool batches_forget(Database *database, const char *job_id, Error *err) {
    json_auto_t *done = database_change(database, COMMIT_LAZY, "DELETE FROM batches WHERE job = ?1",
                                        PARAMETERS(job_id), err);
    return done != nullptr;
}

json_t *batches_recover(Database *database, ScratchPaths scratch, Error *err) {
    json_auto_t *done = database_change(
        database, COMMIT_LAZY, "DELETE FROM batches WHERE scratch <> ?1 AND real_scratch <> ?2",
        PARAMETERS(scratch.given, scratch.real), err);
    TRY(done);
    return database_query(database, "SELECT json_group_array(job) FROM batches", NO_PARAMETERS,
                          err);
}
