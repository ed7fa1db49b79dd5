#include "storage/blobs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/text.h"
#include "storage/catalogue.h"
#include "storage/files.h"
#include "storage/store.h"

struct Blobs {
    Database *database;
    char *stored, *scratch; // the two folders
    int stored_fd;
};

char *blobs_path(const Blobs *blobs, const char *blob, Error *err) {
    return text_format(err, "%s/%s", blobs->stored, blob);
}

static bool sync_stored(const Blobs *blobs, Error *err) {
    if (fsync(blobs->stored_fd) != 0)
        FAIL_ERRNO(err, "cannot sync the stored files");
    return true;
}

static bool remove_if_unused(const Blobs *blobs, const char *blob, Error *err) {
    bool used;
    TRY(database_settle(blobs->database, err));
    TRY(database_has_row(blobs->database, "SELECT 1 FROM used_blobs WHERE blob = ?1 LIMIT 1",
                         PARAMETERS(blob), &used, err));
    if (!used && unlinkat(blobs->stored_fd, blob, 0) != 0 && errno != ENOENT)
        FAIL_ERRNO(err, "cannot remove a stored file");
    return true;
}

// A blob that is released again meanwhile has a higher `seq`, and so keeps its row.
bool blobs_collect(Blobs *blobs, Error *err) {
    static const char list[] = "SELECT json_array(CAST(max(seq) AS TEXT), json_group_array(blob))"
                               " FROM released_blobs HAVING count(*) > 0";
    json_auto_t *released = database_query(blobs->database, list, NO_PARAMETERS, err);
    TRY(released);
    if (json_is_null(released))
        return true;
    const json_t *names = json_array_get(released, 1);
    for (size_t i = 0; i < json_array_size(names); i++)
        TRY(remove_if_unused(blobs, json_string_value(json_array_get(names, i)), err));
    TRY(sync_stored(blobs, err));
    json_auto_t *done =
        database_change(blobs->database, COMMIT_LAZY, "DELETE FROM released_blobs WHERE seq <= ?1",
                        PARAMETERS(json_string_value(json_array_get(released, 0))), err);
    return done != nullptr;
}

static char *name_blob(char blob[BLOB_NAME_SIZE], const char *scratch_name, size_t index) {
    snprintf(blob, BLOB_NAME_SIZE, "%.*s.%u", ID_SIZE - 1, scratch_name, (unsigned char)index);
    return blob;
}

// The folder goes last, so that it is still there to try again from if this fails.
static bool discard_scratch(const Blobs *blobs, const char *name, size_t blob_count, Error *err) {
    char blob[BLOB_NAME_SIZE];
    for (size_t i = 0; i < blob_count; i++)
        TRY(remove_if_unused(blobs, name_blob(blob, name, i), err));
    AUTO(free) char *path = text_format(err, "%s/%s", blobs->scratch, name);
    TRY(path);
    file_remove_tree(path);
    // A row without its folder does no harm, so a full disk may keep it.
    if (blob_count > 0)
        json_decref(database_change(blobs->database, COMMIT_LAZY,
                                    "DELETE FROM publishing WHERE scratch = ?1", PARAMETERS(name),
                                    err));
    return true;
}

Scratch *scratch_create(Blobs *blobs, Error *err) {
    AUTO(scratch_free) Scratch *scratch = NEW(Scratch, err);
    TRY(scratch && id_generate(scratch->name, "", err));
    scratch->blobs = blobs;
    TRY(scratch->path = text_format(err, "%s/%s", blobs->scratch, scratch->name));
    if (mkdir(scratch->path, 0700) != 0)
        FAIL_ERRNO(err, "cannot create a scratch folder");
    return TAKE(scratch);
}

bool scratch_store_from(Scratch *scratch, const char *folder, const char *const *files,
                        size_t count, Error *err) {
    json_auto_t *noted = database_change(scratch->blobs->database, COMMIT_LAZY,
                                         "INSERT OR IGNORE INTO publishing VALUES (?1)",
                                         PARAMETERS(scratch->name), err);
    TRY(noted);
    for (size_t i = 0; i < count; i++) {
        AUTO(free) char *path = text_format(err, "%s/%s", folder, files[i]);
        TRY(path);
        scratch->blob_count = i + 1;
        if (renameat(AT_FDCWD, path, scratch->blobs->stored_fd,
                     name_blob(scratch->blob_names[i], scratch->name, i)) != 0)
            FAIL_ERRNO(err, "cannot store %s", files[i]);
    }
    return sync_stored(scratch->blobs, err);
}

bool scratch_store(Scratch *scratch, const char *const *files, size_t count, Error *err) {
    return scratch_store_from(scratch, scratch->path, files, count, err);
}

void scratch_free(Scratch *scratch) {
    Error left_for_next_start;
    if (scratch && scratch->path)
        discard_scratch(scratch->blobs, scratch->name, scratch->blob_count, &left_for_next_start);
    if (scratch)
        free(scratch->path);
    free(scratch);
}

char *job_folder_path(const Blobs *blobs, const char *job_id, Error *err) {
    return text_format(err, "%s/%s", blobs->scratch, job_id);
}

char *job_folder_open(const Blobs *blobs, const char *job_id, Error *err) {
    AUTO(free) char *path = job_folder_path(blobs, job_id, err);
    TRY(path);
    if (mkdir(path, 0700) != 0 && errno != EEXIST)
        FAIL_ERRNO(err, "cannot create the job's folder");
    return TAKE(path);
}

void job_folder_release(const Blobs *blobs, const char *job_id) {
    static const char sql[] = "SELECT 1 FROM jobs WHERE id = ?1 AND status IN ('queued', 'running')"
                              " UNION ALL SELECT 1 FROM batches WHERE job = ?1";
    Error err;
    bool owned;
    AUTO(free) char *path = job_folder_path(blobs, job_id, &err);
    if (path && database_has_row(blobs->database, sql, PARAMETERS(job_id), &owned, &err) && !owned)
        file_remove_tree(path);
}

static bool is_id(const char *name, const char *prefix) {
    TRY(strncmp(name, prefix, strlen(prefix)) == 0);
    name += strlen(prefix);
    size_t length = strspn(name, "0123456789abcdef");
    return length == 2 * (size_t)ID_RANDOM_BYTES && !name[length];
}

static bool sweep_folder(const Blobs *blobs, const char *name, Error *err) {
    if (is_id(name, kind_id_prefix(KIND_JOB)))
        job_folder_release(blobs, name);
    if (!is_id(name, ""))
        return true;
    bool publishing;
    return database_has_row(blobs->database, "SELECT 1 FROM publishing WHERE scratch = ?1",
                            PARAMETERS(name), &publishing, err) &&
           discard_scratch(blobs, name, publishing ? MAX_SCRATCH_BLOBS : 0, err);
}

static bool sweep_scratch(const Blobs *blobs, Error *err) {
    AUTO(free) struct dirent **entries = nullptr;
    int count = scandir(blobs->scratch, &entries, nullptr, nullptr);
    if (count < 0)
        FAIL_ERRNO(err, "cannot list the scratch folders");
    bool ok = true;
    for (int i = 0; i < count; i++) {
        ok = ok && sweep_folder(blobs, entries[i]->d_name, err);
        free(entries[i]);
    }
    // Rows whose folder went just before a crash.
    if (ok)
        json_decref(database_change(blobs->database, COMMIT_LAZY, "DELETE FROM publishing",
                                    NO_PARAMETERS, err));
    return ok;
}

// The files get the id first, so a crash in between leaves an empty store, which is claimed again.
static bool claim_store(const Blobs *blobs, const char *folder, Error *err) {
    bool claimed;
    TRY(database_has_row(blobs->database, "SELECT 1 FROM store", NO_PARAMETERS, &claimed, err));
    if (claimed)
        return true;
    char id[ID_SIZE];
    TRY(id_generate(id, "", err) && file_publish(folder, FILES_ID, id, err));
    json_auto_t *done = database_change(blobs->database, COMMIT_DURABLE,
                                        "INSERT INTO store VALUES (?1)", PARAMETERS(id), err);
    return done != nullptr;
}

Blobs *blobs_open(const char *folder, Database *database, Error *err) {
    AUTO(blobs_close) Blobs *blobs = NEW(Blobs, err);
    TRY(blobs);
    *blobs = (Blobs){.database = database,
                     .stored = text_format(err, "%s/" FILES_BLOBS, folder),
                     .scratch = text_format(err, "%s/" FILES_SCRATCH, folder),
                     .stored_fd = -1};
    TRY(blobs->stored && file_make_folder(blobs->stored, "the folder of stored files", err));
    TRY(blobs->scratch && file_make_folder(blobs->scratch, "the scratch folder", err));
    blobs->stored_fd = open(blobs->stored, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (blobs->stored_fd < 0)
        FAIL_ERRNO(err, "cannot open the folder of stored files");
    TRY(claim_store(blobs, folder, err) && sweep_scratch(blobs, err) && blobs_collect(blobs, err));
    return TAKE(blobs);
}

void blobs_close(Blobs *blobs) {
    if (!blobs)
        return;
    auto_close(&blobs->stored_fd);
    free(blobs->stored);
    free(blobs->scratch);
    free(blobs);
}
